"""A course folder: making one, finding one, and handing it out."""
