"""The mathematics. It knows arrays only: no host, click or I/O."""
