"""Between a course and Canvas or Moodle: collect the work, report on it, return the marks."""

__all__: list[str] = []
