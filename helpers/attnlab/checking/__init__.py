"""One mechanism for every check: a probe observes, a key remembers, the judge compares."""
