"""From measurements to decisions: profiles, the colour rule, grades and lots."""
