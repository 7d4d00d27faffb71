// Draws thumbnails of the photos that the user has chosen. Decoding a photo takes much of a phone's memory,
// so thumbnails are drawn one at a time, and only for rows that scroll into view.
/* exported addThumbnail */
"use strict";

const thumbnailPixels = 144;
const largestPhotoBytes = 64e6;
// The photo file of each row that gets a thumbnail.
const unseenPhotos = new WeakMap();
// The promise of the last thumbnail in the queue. Each new thumbnail is chained to it.
let drawing = Promise.resolve();

const photoObserver = new IntersectionObserver(entries => {
  for (const { target: row } of entries.filter(entry => entry.isIntersecting)) {
    photoObserver.unobserve(row);
    const canvas = row.querySelector("canvas");
    drawing = drawing.then(() => drawThumbnail(canvas, unseenPhotos.get(row))).catch(() => canvas.remove());
  }
});

async function drawThumbnail(canvas, file) {
  const photo = await createImageBitmap(file);
  const side = Math.min(photo.width, photo.height);
  canvas.width = canvas.height = thumbnailPixels;
  const context = Object.assign(canvas.getContext("2d"), { imageSmoothingQuality: "high" });
  context.drawImage(photo, (photo.width - side) / 2, (photo.height - side) / 2, side, side,
    0, 0, thumbnailPixels, thumbnailPixels);
  photo.close();
}

function addThumbnail(row, file) {
  if (!file.type.startsWith("image/") || file.size > largestPhotoBytes) return;
  row.prepend(Object.assign(document.createElement("canvas"), { width: 1, height: 1, ariaHidden: "true" }));
  unseenPhotos.set(row, file);
  photoObserver.observe(row);
}
