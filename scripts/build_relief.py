"""Render the average ear's depth map, for liveness."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from earmark.anatomy import OUTLINE, window
from earmark.recognition.aligning import REACH
from earmark.rendering.head import Head
from earmark.rendering.mesh import HALF_LENGTH
from earmark.rendering.scenes import Pose, aligned_camera

FILE = Path(__file__).parents[1] / "src/earmark/video/relief.png"
SIZE = (48, 76)


def relief(people: int = 60) -> np.ndarray:
    """128 at the ear's middle depth, and 64 more for each half length that is further away."""
    maps = []
    for person in range(people):
        head, pose = Head(0, person), Pose("right", 15, 0, 200)
        camera = aligned_camera(head, pose, SIZE, window(SIZE, REACH))
        depths = head.solid.hits(camera.eye, camera.rays())[0].reshape(SIZE[::-1])
        maps.append((depths - pose.distance) / HALF_LENGTH)
    depth = np.median(maps, axis=0).clip(-1.9, 1.9).astype(np.float32)
    # The rim is widened over the scalp behind it, as no two ears end at quite the same place.
    inner = ((0.8 * OUTLINE / REACH + 1) / 2 * SIZE).astype(np.int32)
    inside = cv2.fillPoly(np.zeros(depth.shape, np.uint8), [inner], 1)
    depth = np.where(inside, depth, cv2.erode(depth, np.ones((7, 7))))
    return np.rint(128 + 64 * depth).astype(np.uint8)


if __name__ == "__main__":
    Image.fromarray(relief()).save(FILE)
