"""OpenCV, made quiet: its messages and FFmpeg's would repeat an address with its password."""

import os

from earmark.extras import require_extra

require_extra("video", "cv2")
os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
# UDP loses parts of frames. Counting frames to guess their rate would delay each connection.
os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", "rtsp_transport;tcp|fpsprobesize;0")

import cv2  # noqa: E402

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)

__all__ = ["cv2"]
