// Browsers refuse a Worker on a page opened from disk, so the search script runs in a hidden frame.
// Messages are copied, as a Worker's are, since the script alters them.
if (location.protocol === "file:") {
  window.Worker = class {
    constructor(url) {
      this.frame = Object.assign(document.createElement("iframe"), { hidden: true });
      this.scope = document.body.appendChild(this.frame).contentWindow;
      this.scope.postMessage = (data) => this.onmessage?.({ data: structuredClone(data) });
      const script = Object.assign(document.createElement("script"), { src: url });
      this.loaded = new Promise((done) => script.addEventListener("load", done));
      this.scope.document.head.append(script);
    }

    postMessage(data) {
      this.loaded.then(() => this.scope.onmessage({ data: structuredClone(data) }));
    }

    terminate() {
      this.frame.remove();
    }
  };
}
