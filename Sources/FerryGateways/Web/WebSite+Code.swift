import NearbyPlatform
import NearbyPlatformHTTP

extension WebSite {
  private static let quietZone: Int = 4

  /// The first link as a QR code in text, two modules to a character. Empty if it is wider than `columns`.
  ///
  /// With colour it is black on white whatever the terminal's theme. Without, blocks stand for light
  /// modules, which is right on a dark background.
  package func codeLines(inColour: Bool, within columns: Int?) throws -> [String] {
    let code: QRCode = try QRCode(links.first ?? "")
    let span: Range<Int> = -Self.quietZone..<code.width + Self.quietZone
    guard span.count <= columns ?? .max else { return [] }
    return stride(from: span.lowerBound, to: span.upperBound, by: 2).map { y in
      let cells: [Character] = span.map { x in
        switch (code.isDark(x: x, y: y), code.isDark(x: x, y: y + 1)) {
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
