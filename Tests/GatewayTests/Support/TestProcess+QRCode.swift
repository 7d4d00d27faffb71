import FerryTestSupport

extension TestProcess {
  /// The QR codes that the program has drawn on its terminal, each as its rows of characters.
  var qrCodes: [[String]] {
    output.split(whereSeparator: \.isNewline).map { String($0.replacing(/\e\[[0-9;?]*[a-zA-Z]/, with: "")) }
      .split { !$0.contains("█") }.map(Array.init)
  }
}

/// Reads a QR code as a camera would, and returns its text.
func scan(_ rows: [String]) async throws -> String {
  let pixels = rows.flatMap { row in
    ["█▀", "█▄"].flatMap { light in
      Array(
        repeating: row.flatMap { Array(repeating: light.contains($0) ? UInt8.max : 0, count: 4) }, count: 4)
    }
  }
  let files = try Scratch()
  try files.write("code.pgm", Array("P5 \(pixels[0].count) \(pixels.count) 255\n".utf8) + pixels.joined())
  let outcome = try await TestProcess(["zbarimg", "--quiet", "--raw", "--nodbus", files["code.pgm"]]).finish()
  return withExtendedLifetime(files) { String(outcome.output.dropLast()) }
}
