// Advice on a picture of an ear. It guides the person at the desk, and decides nothing.

import { element } from "./ui.js";

export function earPicture(source, [x, y, width, height]) {
  const canvas = element("canvas", { width: 72, height: 96 });
  const margins = [x - width / 8, y - height / 12, width * 1.25, (height * 7) / 6];
  const pen = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  pen.drawImage(source, ...margins, 0, 0, 72, 96);
  return canvas;
}

// Null if nothing needs to change. `boxes` are in pixels of `source`, best first.
export function advise(source, boxes) {
  if (!boxes.length) return "No ear in view. Turn the head to the side.";
  if (boxes.length > 1) return "Show just one ear, from the side.";
  const [, , width, height] = boxes[0];
  if (height < 80) return "Move closer.";
  if (width < 0.35 * height) return "Turn the head further, so that the ear faces the camera.";
  if (!source) return null;

  const { data } = earPicture(source, boxes[0]).getContext("2d").getImageData(0, 0, 72, 96);
  const green = data.filter((_, place) => place % 4 === 1);
  const light = green.reduce((sum, level) => sum + level) / green.length;
  if (light < 40) return "It is too dark. Add some light.";
  if (light > 230) return "It is too bright.";
  // Blur removes the sharpest edges first, so look at the strongest few second differences.
  const edges = Array.from(green.slice(2), (level, at) => Math.abs(level + green[at] - 2 * green[at + 1]))
    .filter((_, at) => at % 72 < 70)
    .sort((a, b) => b - a);
  const contrast = Math.hypot(...Array.from(green, (level) => level - light)) / green.length ** 0.5;
  return edges[100] < 0.27 * contrast ? "The picture is blurred. Hold still." : null;
}
