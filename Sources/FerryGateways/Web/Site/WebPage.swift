import NearbyPlatformHTTP

/// Builds the HTML responses from the files in `Web/Page`, for `WebSite`. The HTML never contains the name of
/// a file or a device. The scripts fetch names as JSON and insert them only as text, so a name cannot inject
/// markup.
enum WebPage {
  /// Returns the main page. Its script decides whether to show a visit or a share.
  static func response() -> HTTPResponse { assemble(text(PackageResources.page_html), status: 200) }

  /// Returns an error page, for a person whose browser has opened a URL that Ferry refuses.
  static func response(explaining refusal: Refusal) -> HTTPResponse {
    let (title, advice): (String, String) =
      refusal.status == 403
      ? (
        "This URL does not work",
        "It is mistyped or out of date. Scan the code on the computer again, or ask for a new URL."
      )
      : ("This cannot be opened", refusal.message.replacing("&", with: "&amp;").replacing("<", with: "&lt;"))
    return assemble(
      text(PackageResources.refusal_html).replacing("{title}", with: title).replacing(
        "{advice}", with: advice),
      status: refusal.status)
  }

  /// Returns `markup` with its style sheet and scripts inlined under a new nonce. The page's Content Security
  /// Policy can then forbid loading any other resource.
  private static func assemble(_ markup: String, status: Int) -> HTTPResponse {
    let nonce: String = Secret().text
    func element(_ tag: String, _ content: [UInt8]) -> String {
      "<\(tag) nonce=\"\(nonce)\">\n\(text(content))</\(tag)>"
    }
    let scripts: KeyValuePairs<String, [UInt8]> = [
      "downloads": PackageResources.downloads_js, "page": PackageResources.page_js,
      "thumbnails": PackageResources.thumbnails_js, "upload": PackageResources.upload_js,
      "visit": PackageResources.visit_js,
    ]
    let lines: [String] = markup.split(separator: "\n").map { line in
      if line == #"<link rel="stylesheet" href="page.css">"# {
        return element("style", PackageResources.page_css)
      }
      for (name, script) in scripts where line == #"<script src="\#(name).js"></script>"# {
        return element("script", script)
      }
      return String(line)
    }
    let policy: String =
      "default-src 'none'; script-src 'nonce-\(nonce)'; style-src 'nonce-\(nonce)'; connect-src 'self'; "
      + "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    return HTTPResponse(
      status: status,
      headers: ["Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": policy],
      body: .bytes(Array(lines.joined(separator: "\n").utf8)))
  }

  private static func text(_ bytes: [UInt8]) -> String { String(decoding: bytes, as: UTF8.self) }
}
