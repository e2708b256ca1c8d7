"""Finding ears for a model with no grid, which cannot tell a flaw from a likeness.

A locator checks that there is an ear, and how it lies. The box stays what the model learnt on.
"""

from dataclasses import replace

from earmark.recognition.box_detector import BoxDetector
from earmark.recognition.detections import Box, Detection, main_ear
from earmark.recognition.locating import Locator
from earmark.recognition.scaling import ScaledPhoto


def in_crop(locator: Locator, source: ScaledPhoto) -> list[Detection]:
    return [replace(ear, box=Box(0, 0, *source.photo.size)) for ear in locator.in_crop(source)]


def in_photo(locator: Locator, detector: BoxDetector, source: ScaledPhoto) -> list[Detection]:
    boxes, ears = detector(source), locator(source)
    if boxes and not ears:
        ears = locator.in_box(source, main_ear(boxes)[0].box)
    return [
        replace(ear, box=next((own.box for own in boxes if own.box.overlaps(ear.box)), ear.box))
        for ear in ears
    ]
