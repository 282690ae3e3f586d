"""Where students' code runs: in a confined child of a warm parent, which sends back nothing but bytes."""
