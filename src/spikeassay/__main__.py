"""``python -m spikeassay``."""

from spikeassay.cli.main import main

raise SystemExit(main())
