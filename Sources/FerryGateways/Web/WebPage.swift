import NearbyPlatformHTTP

/// The one page, for uploading or for downloading, put together from the files in `Page`. It holds no
/// names: the script fetches them as JSON and only ever sets them as text.
enum WebPage {
  /// The style and scripts go inside the page, so that its policy can forbid loading anything.
  static func response() -> HTTPResponse {
    let nonce: String = Secret().text
    func element(_ tag: String, _ content: [UInt8]) -> String {
      "<\(tag) nonce=\"\(nonce)\">\n\(String(decoding: content, as: UTF8.self))</\(tag)>"
    }
    let markup: String = String(decoding: PackageResources.page_html, as: UTF8.self)
      .replacing(
        #"<link rel="stylesheet" href="page.css">"#, with: element("style", PackageResources.page_css)
      )
      .replacing(#"<script src="upload.js"></script>"#, with: element("script", PackageResources.upload_js))
      .replacing(#"<script src="page.js"></script>"#, with: element("script", PackageResources.page_js))
    let policy: String =
      "default-src 'none'; script-src 'nonce-\(nonce)'; style-src 'nonce-\(nonce)'; connect-src 'self'; "
      + "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    return HTTPResponse(
      headers: ["Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": policy],
      body: .bytes(Array(markup.utf8)))
  }
}
