"""From solutions/ to notebooks and keys."""
