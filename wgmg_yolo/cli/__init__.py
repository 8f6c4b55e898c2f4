"""The `wgmg` command."""
