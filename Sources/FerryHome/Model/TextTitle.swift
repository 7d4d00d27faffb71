import NearbyPlatform

/// Returns the first words of `text` as a short, printable title on one line. Returns nil if the text has
/// only white space.
package func firstWords(of text: String) -> String? {
  let length: Int = HomeLimits.titleLength
  // The limit counts Unicode scalars, because a single `Character` can be as long as the whole text.
  let start: Substring.UnicodeScalarView = text[...].unicodeScalars.drop(while: \.properties.isWhitespace)
  let words: [String] = start.prefix(length * 4).split(whereSeparator: \.properties.isWhitespace).map {
    String($0)
  }
  guard let first = words.first else { return nil }
  var title = String(first.unicodeScalars.prefix(length))
  for word in words.dropFirst() {
    guard title.unicodeScalars.count + 1 + word.unicodeScalars.count <= length else { break }
    title += " " + word
  }
  let shown: Int = title.unicodeScalars.count { $0 != " " }
  let hasMore: Bool = !start.lazy.filter { !$0.properties.isWhitespace }.dropFirst(shown).isEmpty
  return printable(title) + (hasMore ? "..." : "")
}
