"use strict";
const PAPER_WIDTH = 670; // pixels between the margins of A4 and Letter

// Dates become text, because Plotly would move plain numbers into the reader's own time zone.
function unpack(key, value) {
  if (value?.packed === undefined) return value;
  const bytes = Uint8Array.from(atob(value.packed), (character) => character.charCodeAt(0));
  const numbers = new (value.single ? Float32Array : Float64Array)(bytes.buffer);
  if (value.pairs) return Array.from({ length: numbers.length / 2 }, (_, k) => [numbers[2 * k], numbers[2 * k + 1]]);
  if (!value.dated) return numbers;
  return Array.from(numbers, (ms) => (isNaN(ms) ? null : new Date(ms).toISOString().slice(0, -1)));
}

function draw(panel, onPaper) {
  for (const figure of panel.querySelectorAll("figure")) {
    const plot = figure.querySelector(onPaper ? ".on-paper" : ".on-screen");
    if (plot.data) {
      if (!onPaper) Plotly.Plots.resize(plot);
      continue;
    }
    const { data, layout } = JSON.parse(figure.querySelector("script").textContent, unpack);
    if (onPaper) {
      const half = figure.previousElementSibling && layout.height < 300;
      layout.width = PAPER_WIDTH / (half ? 2 : 1) - 4;
      layout.height *= layout.yaxis.type === "category" ? 0.8 : 0.58;
      layout.margin = { ...layout.margin, t: 20, b: 20 };
      layout.font.size = 10;
    } else {
      plot.style.height = `${layout.height}px`;
    }
    Plotly.newPlot(plot, data, layout, {
      staticPlot: onPaper,
      responsive: !onPaper,
      displaylogo: false,
      modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]],
    });
  }
}

for (const picker of document.querySelectorAll(".picker")) {
  const select = picker.querySelector("select");
  const panels = picker.querySelectorAll(".panel");
  const show = () => {
    panels.forEach((panel, k) => panel.classList.toggle("chosen", k === select.selectedIndex));
    draw(panels[select.selectedIndex], false);
  };
  select.addEventListener("change", show);
  show();
}

addEventListener("beforeprint", () => {
  for (const panel of document.querySelectorAll(".printed, .chosen")) draw(panel, true);
});
