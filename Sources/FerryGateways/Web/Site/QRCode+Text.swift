import NearbyPlatformHTTP

extension QRCode {
  /// The width of the light border that a QR code reader needs, in modules.
  private static let quietZone: Int = 4

  /// Returns the QR code as lines of text for a terminal, with two modules in each character. Returns no
  /// lines if the code is wider than `columns`.
  ///
  /// With `inColour`, the code is black on white in any terminal theme. Otherwise block characters draw the
  /// light modules, which is correct on a dark background.
  package func lines(inColour: Bool, within columns: Int?) -> [String] {
    let span: Range<Int> = -Self.quietZone..<width + Self.quietZone
    guard span.count <= columns ?? .max else { return [] }
    return stride(from: span.lowerBound, to: span.upperBound, by: 2).map { y in
      let cells: [Character] = span.map { x in
        switch (isDark(x: x, y: y), isDark(x: x, y: y + 1)) {
        case (true, true): " "
        case (true, false): "▄"
        case (false, true): "▀"
        case (false, false): "█"
        }
      }
      return inColour ? "\u{1B}[38;5;231;48;5;16m\(String(cells))\u{1B}[0m" : String(cells)
    }
  }
}
