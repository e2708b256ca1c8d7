"""Photos and clips of people who do not exist, with exact labels. Needs the `train` extra."""

from earmark.extras import require_extra

require_extra("train", "embreex", "scipy")
