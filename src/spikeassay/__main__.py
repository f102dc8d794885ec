"""``python -m spikeassay``."""

from spikeassay.commands.main import main

raise SystemExit(main())
