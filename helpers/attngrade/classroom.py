"""An earlier name that stays importable. Its work is done in `collecting` and `returning`."""

__all__: list[str] = []
