"""The peers. These run in the environments that install.sh makes, never in the driver's Python."""
