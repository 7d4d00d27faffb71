import NearbyPlatformHTTP

/// The one page, for uploading or for downloading. It holds no names: the script fetches them as JSON
/// and only ever sets them as text.
enum Page {
  static func response() -> HTTPResponse {
    let nonce: String = Secret().text
    let policy: String =
      "default-src 'none'; script-src 'nonce-\(nonce)'; style-src 'nonce-\(nonce)'; connect-src 'self'; "
      + "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    return HTTPResponse(
      headers: ["Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": policy],
      body: .bytes(Array(markup(nonce: nonce).utf8)))
  }

  private static func markup(nonce: String) -> String {
    """
    <!doctype html>
    <html lang="en">
    <head>
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <meta name="color-scheme" content="light dark">
    <title>Ferry</title>
    <link rel="icon" href="data:,">
    <style nonce="\(nonce)">\(style)</style>
    </head>
    <body>
    <main>
      <header>
        <p class="brand">Ferry</p>
        <h1><span id="verb">Connecting…</span> <bdi id="device"></bdi></h1>
      </header>
      <noscript><p>This page needs JavaScript.</p></noscript>
      <section id="drop" hidden>
        <svg viewBox="0 0 24 24" aria-hidden="true"><path d="M12 16V4M7 9l5-5 5 5M4 15v5h16v-5"/></svg>
        <p class="hint">Drop files or folders here</p>
        <div class="choices">
          <button id="choose-files" class="primary">Choose files</button>
          <button id="choose-folder">Choose a folder</button>
        </div>
        <input id="files" type="file" multiple hidden>
        <input id="folder" type="file" webkitdirectory hidden>
      </section>
      <div id="bar">
        <p id="summary" role="status" tabindex="-1"></p>
        <button id="cancel-all" hidden>Cancel all</button>
        <a id="download-all" class="button primary" hidden>Download all</a>
      </div>
      <ul id="list"></ul>
      <footer>This connection is not encrypted. Use it on a network you trust.</footer>
    </main>
    <template id="row">
      <li><div class="text"><bdi class="name"></bdi><span class="detail"></span></div></li>
    </template>
    <script nonce="\(nonce)">"use strict";
    \(script)
    \(uploadScript)
    start();
    </script>
    </body>
    </html>
    """
  }
}
