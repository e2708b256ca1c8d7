"""A few rendered people, for the demo and for warming up. scripts/build_samples.py makes them."""

from pathlib import Path

SAMPLES = Path(__file__).with_name("people")
SAMPLE_EAR = SAMPLES / "Ada" / "0.jpg"
