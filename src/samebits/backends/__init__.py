"""Backends loop over positions, and know no distribution."""
