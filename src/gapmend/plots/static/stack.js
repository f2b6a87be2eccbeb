// Plots on one linked time axis, each drawn when it comes into view. Needs Plotly.
//
//   const stack = new PlotStack({ figure: (key, span, signal) => json, windowed: true });
//   stack.add(emptyDiv, key);
//
// `figure` gives what `ChannelPlot.figure` does, or a promise of it. With `windowed` it is asked
// again at each zoom. A span is two numbers on the axis (ms of the site's clock, or seconds), or
// null for the whole record. The other options are called when the reader acts:
// onFinding(id), onPoint(key, x), onSelect(key, span), onZoom(span), onDrawn(key, figure), onError(error).
"use strict";

class PlotStack {
  static CONFIG = { displayModeBar: false, doubleClick: false, showTips: false };
  static MOVES = { in: [0.25, -0.25], out: [-0.5, 0.5], earlier: [-0.5, -0.5], later: [0.5, 0.5] };

  span = null;
  #options;
  #plots = new Map(); // by element
  #whole = null;
  #highlight = null;
  #dragmode = "zoom";
  #paper = null;
  #version = 0; // a plot of an older one is drawn again
  #inView = new IntersectionObserver((entries) => this.#noticed(entries), { rootMargin: "150px 0px" });
  #resized = new ResizeObserver(() => this.#drawVisible());

  constructor(options) {
    this.#options = options;
  }

  add(element, key) {
    this.#plots.set(element, { element, key, visible: false });
    element.style.minHeight ||= "220px";
    // Plotly would take a swipe for a zoom, and the page would not scroll. A tap still hovers.
    element.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
    this.#inView.observe(element);
    this.#resized.observe(element);
  }

  clear() {
    for (const plot of this.#plots.values()) {
      plot.request?.abort();
      Plotly.purge(plot.element);
    }
    this.#inView.disconnect();
    this.#resized.disconnect();
    this.#plots.clear();
    this.span = this.#whole = this.#highlight = null;
  }

  zoom(span) {
    const whole = this.#whole;
    if (span && whole && span[1] - span[0] >= whole[1] - whole[0]) span = null;
    this.span = span;
    this.#options.onZoom?.(span);
    return this.#changed(this.#options.windowed);
  }

  // "in", "out", "earlier", "later" or "all"
  move(how) {
    const span = this.span ?? this.#whole;
    if (how === "all" || !span) return this.zoom(null);
    const [low, high] = span.map((end, k) => end + PlotStack.MOVES[how][k] * (span[1] - span[0]));
    const [first, last] = this.#whole ?? [low, high];
    const back = Math.max(first - low, 0) + Math.min(last - high, 0);
    return this.zoom([low + back, high + back]);
  }

  // Go to a plot, and zoom around a span that is shaded. `least` is the shortest time to show.
  async show(key, span, least) {
    const plot = [...this.#plots.values()].find((each) => each.key === key);
    plot?.element.scrollIntoView({ block: "center" });
    if (plot && !this.#whole) await this.#draw(plot);
    if (plot) plot.visible = true;
    this.#highlight = { key, span };
    least ??= this.#whole ? (this.#whole[1] - this.#whole[0]) / 100 : 1;
    const margin = Math.max(1.5 * (span[1] - span[0]), least / 2);
    return this.zoom([span[0] - margin, span[1] + margin]);
  }

  refresh() {
    return this.#changed(true);
  }

  selecting(on) {
    this.#dragmode = on ? "select" : "zoom";
    return this.#changed(false);
  }

  // Draw every plot at once, at this width, for printing; or with null, go back to the screen's.
  onPaper(width) {
    this.#paper = width;
    return this.#changed(false);
  }

  // Dates become text, because Plotly would move plain numbers into the reader's own time zone.
  static unpacked(array) {
    const text = atob(array.packed);
    const bytes = new Uint8Array(text.length);
    for (let k = 0; k < text.length; k++) bytes[k] = text.charCodeAt(k);
    const stored = new (array.single ? Float32Array : Float64Array)(bytes.buffer);
    const numbers = new Float64Array(stored).map((each) => array.offset + array.scale * each);
    if (array.dated) return Array.from(numbers, (ms) => (isNaN(ms) ? null : PlotStack.#stamp(ms)));
    if (!array.pairs) return numbers;
    return Array.from({ length: numbers.length / 2 }, (_, k) => [numbers[2 * k], numbers[2 * k + 1]]);
  }

  static #stamp(ms) {
    return new Date(Math.round(ms)).toISOString().slice(0, -1);
  }

  static #opened(value) {
    if (value?.packed !== undefined) return PlotStack.unpacked(value);
    if (value?.constructor !== Object) return value;
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, PlotStack.#opened(each)]));
  }

  #noticed(entries) {
    for (const entry of entries) {
      const plot = this.#plots.get(entry.target);
      if (plot) plot.visible = entry.isIntersecting;
    }
    this.#drawVisible();
  }

  #changed(fetchAgain) {
    this.#version += 1;
    for (const plot of fetchAgain ? this.#plots.values() : []) {
      plot.request?.abort();
      plot.figure = plot.request = null;
    }
    return this.#drawVisible();
  }

  #drawVisible() {
    const wanted = [...this.#plots.values()].filter((plot) => plot.visible || this.#paper);
    return Promise.all(wanted.map((plot) => this.#draw(plot)));
  }

  // Nothing is awaited where the figure is at hand: a browser does not wait before it prints.
  async #draw(plot) {
    try {
      if (!plot.figure) {
        if (!plot.request) {
          plot.request = new AbortController();
          plot.answer = this.#options.figure(plot.key, this.span, plot.request.signal);
        }
        const { signal } = plot.request;
        const figure = plot.answer.then ? await plot.answer : plot.answer;
        if (signal.aborted) return;
        plot.figure ??= this.#read(figure);
      }
      const width = this.#paper ? this.#paper * (plot.element.dataset.paperShare ?? 1) : plot.element.clientWidth;
      if (!width || (plot.version === this.#version && plot.width === width)) return;
      Object.assign(plot, { version: this.#version, width });
      await this.#paint(plot);
    } catch (error) {
      if (error.name === "AbortError") return;
      plot.request = null;
      (this.#options.onError ?? reportError)(error);
    }
  }

  #read(figure) {
    const [own, known] = [figure.layout.meta?.whole, this.#whole];
    if (own && !(known?.[0] <= own[0] && known[1] >= own[1])) {
      // Loggers may cover different times.
      this.#whole = [Math.min(own[0], known?.[0] ?? Infinity), Math.max(own[1], known?.[1] ?? -Infinity)];
      if (known) queueMicrotask(() => this.#changed(false));
    }
    const series = figure.data
      .filter((trace) => !trace.yaxis && trace.x?.packed && trace.y?.packed)
      .map(({ x, y, mode, meta }) => ({ x: PlotStack.unpacked({ ...x, dated: false }), y: PlotStack.unpacked(y), mode, ...meta }));
    return { ...figure, data: figure.data.map(PlotStack.#opened), series };
  }

  async #paint(plot) {
    const { element, figure, key } = plot;
    const layout = { ...structuredClone(figure.layout), width: plot.width };
    const linked = Boolean(layout.meta?.whole);
    if (linked) this.#link(layout, figure, key);
    if (this.#paper || plot.width < 500) {
      layout.font.size = 10;
      layout.margin.l = 48;
    }
    if (this.#paper && linked) {
      layout.height *= 0.76;
      Object.assign(layout.margin, { t: 16, b: 28 });
    }
    const isNew = !element.data;
    const painted = Plotly.react(element, figure.data, layout, linked ? PlotStack.CONFIG : { displayModeBar: false });
    if (isNew && linked) this.#listen(plot);
    this.#options.onDrawn?.(key, figure);
    await painted;
  }

  #link(layout, figure, key) {
    const span = this.span ?? this.#whole;
    const onAxis = (ends) => (layout.xaxis.type === "date" ? ends.map(PlotStack.#stamp) : [...ends]);
    const levels = this.span ? [] : layout.shapes.filter((shape) => shape.xref === "paper").map((shape) => shape.y0);
    Object.assign(layout, { dragmode: this.#dragmode, selectdirection: "h" });
    layout.xaxis.range = onAxis(span);
    const inScale = figure.series.filter(({ band }) => !band || this.span || layout.meta.fitsBand);
    Object.assign(layout.yaxis, { range: PlotStack.#rangeOf(inScale, span, levels), fixedrange: true });
    PlotStack.#label(figure.data, span, (span[1] - span[0]) / layout.width);
    if (this.#highlight?.key === key && this.span) {
      const [x0, x1] = onAxis(this.#highlight.span);
      const look = { fillcolor: "rgba(11,106,168,0.07)", line: { color: "rgba(11,106,168,0.5)", width: 1 } };
      layout.shapes.push({ type: "rect", layer: "below", yref: "paper", x0, x1, y0: 0, y1: 1, ...look });
    }
  }

  // The labels of findings that lie close together are written as one.
  static #label(traces, [start, end], perPixel) {
    const marks = traces.flatMap((trace) => {
      if (!trace.meta?.findings) return [];
      trace.text = trace.meta.labels.map(() => "");
      return trace.meta.labels.map((label, k) => ({ trace, k, label, x: trace.meta.starts[k] }));
    });
    const groups = [];
    for (const mark of marks.filter(({ label, x }) => label && x >= start && x <= end).sort((a, b) => a.x - b.x)) {
      if (mark.x - groups.at(-1)?.[0].x < 40 * perPixel) groups.at(-1).push(mark);
      else groups.push([mark]);
    }
    for (const group of groups) {
      const labels = group.map(({ label }) => label).sort((a, b) => a - b);
      group[0].trace.text[group[0].k] = labels.slice(0, 3).join(",") + (labels.length > 3 ? "…" : "");
    }
  }

  // Of all that lies in the span, and of the trigger levels near it, with room above for findings.
  static #rangeOf(series, [start, end], levels) {
    let [low, high] = [Infinity, -Infinity];
    const take = (y) => {
      if (y < low) low = y;
      if (y > high) high = y;
    };
    for (const { x, y, mode } of series) {
      for (let k = 0; k < x.length; k++) {
        if (x[k] >= start && x[k] <= end) take(y[k]);
        for (const edge of mode === "lines" ? [start, end] : []) {
          if ((x[k - 1] - edge) * (x[k] - edge) < 0) take(y[k - 1] + ((y[k] - y[k - 1]) * (edge - x[k - 1])) / (x[k] - x[k - 1]));
        }
      }
    }
    if (low > high) return [0, 1];
    const reach = 2 * (high - low || Infinity);
    levels.filter((level) => level > low - reach && level < high + reach).forEach(take);
    const room = high - low || Math.abs(high) / 100 || 1;
    return [low - 0.06 * room, high + 0.24 * room];
  }

  #listen({ element, key }) {
    const place = (x) => element._fullLayout.xaxis.r2l(x);
    element.on("plotly_relayout", (change) => {
      if (Object.keys(change).some((name) => name.startsWith("xaxis.range"))) this.zoom(element.layout.xaxis.range.map(place));
    });
    element.on("plotly_doubleclick", () => this.zoom(null));
    element.on("plotly_selected", (chosen) => {
      if (!chosen?.range) return;
      this.#highlight = { key, span: chosen.range.x.map(place) };
      this.#options.onSelect?.(key, this.#highlight.span);
    });
    element.on("plotly_click", ({ points: [point] }) => {
      const findings = point.data.meta?.findings;
      if (findings) this.#options.onFinding?.(findings[point.pointIndex]);
      else this.#options.onPoint?.(key, place(point.x));
    });
  }
}
