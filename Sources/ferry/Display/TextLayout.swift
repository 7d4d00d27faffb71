import NearbyPlatform

/// Methods that measure and cut text by terminal columns, independently of the locale.
extension StringProtocol {
  /// The number of terminal columns that the text takes. Terminals disagree about joined emoji, so each part
  /// is counted, which gives an upper bound.
  var columns: Int { utf8.allSatisfy(isPrintableASCII) ? utf8.count : reduce(0) { $0 + $1.columns } }

  func padded(to width: Int) -> String { self + String(repeating: " ", count: Swift.max(0, width - columns)) }
  func rightAligned(to width: Int) -> String { "".padded(to: width - columns) + self }

  func leading(columns width: Int) -> String { String(fitting(self, in: width)) }
  func trailing(columns width: Int) -> String { String(fitting(reversed(), in: width).reversed()) }

  /// Returns the text cut to `width` columns, with `mark` in place of its end.
  func clipped(to width: Int, mark: String) -> String {
    guard columns > width else { return String(self) }
    return width <= mark.columns ? leading(columns: width) : leading(columns: width - mark.columns) + mark
  }

  /// Returns the text cut to `width` columns, with `mark` in place of its middle. The start and the extension
  /// are the most useful parts of a file's name.
  func abridged(to width: Int, mark: String) -> String {
    guard columns > width, width > mark.columns + 4 else { return clipped(to: width, mark: mark) }
    let end: String = trailing(columns: (width - mark.columns) * 2 / 5)
    return leading(columns: width - mark.columns - end.columns) + mark + end
  }
}

/// Breaks `text` at spaces into lines of at most `width` columns. A longer word is not split.
func wrapped(_ text: String, to width: Int) -> [String] {
  text.split(separator: " ").reduce(into: []) { lines, word in
    if let last = lines.last, last.columns + 1 + word.columns <= width {
      lines[lines.count - 1] += " " + word
    } else {
      lines.append(String(word))
    }
  }
}

/// Returns one line for each row, with the cells padded so that the columns line up.
func table(_ rows: [[String]]) -> [String] {
  let widths: [Int] = (0..<(rows.map(\.count).max() ?? 0)).map { column in
    rows.map { $0.dropFirst(column).first?.columns ?? 0 }.max() ?? 0
  }
  return rows.map { row in
    let line: String = zip(row, widths).map { $0.padded(to: $1) }.joined(separator: "  ")
    return String(line.dropLast(line.reversed().prefix { $0 == " " }.count))
  }
}

/// Returns the longest prefix of `characters` that fits in `width` columns.
private func fitting(_ characters: some Sequence<Character>, in width: Int) -> [Character] {
  var used: Int = 0
  return characters.prefix { character in
    used += character.columns
    return used <= width
  }
}

extension Character {
  /// The East Asian Wide and Fullwidth blocks of Unicode.
  private static let wide: [ClosedRange<UInt32>] = [
    0x1100...0x115F, 0x2329...0x232A, 0x2E80...0x303E, 0x3041...0xA4CF, 0xA960...0xA97F, 0xAC00...0xD7A3,
    0xF900...0xFAFF, 0xFE10...0xFE19, 0xFE30...0xFE6F, 0xFF01...0xFF60, 0xFFE0...0xFFE6, 0x16FE0...0x18DFF,
    0x1AFF0...0x1B2FF, 0x1F200...0x1F2FF, 0x20000...0x3FFFD,
  ]
  /// The Hangul vowels and final consonants, which join the preceding syllable and take no column.
  private static let joining: [ClosedRange<UInt32>] = [0x1160...0x11FF, 0xD7B0...0xD7FF]

  var columns: Int {
    if isASCII { return 1 }
    let sum: Int = unicodeScalars.reduce(0) { $0 + Self.columns(of: $1) }
    // U+FE0F selects a character's emoji form, which is two columns wide.
    return unicodeScalars.contains("\u{FE0F}") ? max(sum, 2) : sum
  }

  private static func columns(of scalar: Unicode.Scalar) -> Int {
    switch scalar.properties.generalCategory {
    case .nonspacingMark, .enclosingMark: return 0
    case .format: return scalar == "\u{AD}" ? 1 : 0
    default: break
    }
    if joining.contains(where: { $0.contains(scalar.value) }) { return 0 }
    // Two regional indicators make one flag of two columns.
    if (0x1F1E6...0x1F1FF).contains(scalar.value) { return 1 }
    return scalar.properties.isEmojiPresentation || wide.contains { $0.contains(scalar.value) } ? 2 : 1
  }
}
