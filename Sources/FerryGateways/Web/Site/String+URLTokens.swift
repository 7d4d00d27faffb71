extension String {
  /// Returns the text with the secret token of each page URL replaced, so that the text can be logged. A page
  /// URL has the form `http://HOST:PORT/TOKEN`.
  package func replacingURLTokens(with replacement: String) -> String {
    let slash = UInt8(ascii: "/")
    var parts: [[UInt8]] = utf8.split(separator: slash, omittingEmptySubsequences: false).map(Array.init)
    let tokenLength: Int = Secret().text.utf8.count
    // When split at slashes, a URL has four parts: "http:", an empty part, the host, and the token.
    for index in parts.indices.dropFirst(3)
    where parts[index - 3].suffix(5).elementsEqual("http:".utf8) && parts[index - 2].isEmpty {
      let token: ArraySlice<UInt8> = parts[index].prefix {
        $0 < 128 && Character(Unicode.Scalar($0)).isLetterOrDigit
      }
      if token.count == tokenLength { parts[index].replaceSubrange(token.indices, with: replacement.utf8) }
    }
    return String(decoding: Array(parts.joined(separator: [slash])), as: UTF8.self)
  }
}

extension Character {
  fileprivate var isLetterOrDigit: Bool { isLetter || isNumber }
}
