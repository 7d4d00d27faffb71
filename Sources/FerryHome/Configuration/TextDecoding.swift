import NearbyPlatform

/// The characters of a file in UTF-8, UTF-16 or UTF-32, with every kind of line end turned into "\n".
func decodedText(_ bytes: [UInt8], of file: LocalPath) throws(ConfigurationError) -> [Unicode.Scalar] {
  // Without a byte-order mark, the zero bytes of the first character (always ASCII) tell the encoding.
  let head: [UInt8] = Array((bytes + [1, 1, 1, 1]).prefix(4))
  let isBigEndian: Bool = head[0] == 0 || head.starts(with: [0xFE, 0xFF])
  let decoded: (scalars: [Unicode.Scalar], isWhole: Bool) =
    if head.starts(with: [0, 0]) || head.suffix(2) == [0, 0] {
      decode(bytes, as: UTF32.self, isBigEndian: isBigEndian)
    } else if isBigEndian || head[1] == 0 || head.starts(with: [0xFF, 0xFE]) {
      decode(bytes, as: UTF16.self, isBigEndian: isBigEndian)
    } else {
      decode(bytes, as: UTF8.self, isBigEndian: isBigEndian)
    }
  var text: [Unicode.Scalar] = []
  var previous: Unicode.Scalar?
  for scalar in decoded.scalars {
    if scalar != "\n" || previous != "\r" { text.append(scalar == "\r" ? "\n" : scalar) }
    previous = scalar
  }
  guard decoded.isWhole else {
    throw ConfigurationError("the text is neither UTF-8 nor UTF-16. Save the file as UTF-8.")
      .at("\(file), line \(text.count { $0 == "\n" } + 1)")
  }
  return text
}

/// Stops at the first unit that is not valid.
private func decode<Codec: UnicodeCodec>(_ bytes: [UInt8], as _: Codec.Type, isBigEndian: Bool)
  -> (scalars: [Unicode.Scalar], isWhole: Bool)
{
  let width: Int = Codec.CodeUnit.bitWidth / 8
  var units: IndexingIterator<[Codec.CodeUnit]> = stride(from: width, through: bytes.count, by: width).map {
    end in
    let unit: [UInt8] = Array(bytes[end - width..<end])
    return (isBigEndian ? unit : unit.reversed()).reduce(0) { $0 << 8 | Codec.CodeUnit($1) }
  }.makeIterator()
  var codec = Codec()
  var scalars: [Unicode.Scalar] = []
  while true {
    switch codec.decode(&units) {
    case .scalarValue(let scalar): scalars.append(scalar)
    case .emptyInput: return (scalars, bytes.count.isMultiple(of: width))
    case .error: return (scalars, false)
    }
  }
}
