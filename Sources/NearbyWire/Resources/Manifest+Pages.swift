extension Manifest {
  private static let sparseFlag: UInt8 = 0x80
  private static let markFlag: UInt8 = 0x40

  /// All entries in their wire form, in pages of about `ResourceLimits.pageBytes`.
  package var pages: some Sequence<[UInt8]> { pages(of: indices) }

  package func pages(of entries: Range<Int>, withMarks: Bool = true) -> some Sequence<[UInt8]> {
    sequence(state: entries.lowerBound) { (index: inout Int) -> [UInt8]? in
      var writer = ByteWriter()
      while index < entries.upperBound, writer.bytes.count < ResourceLimits.pageBytes {
        write(index, mark: withMarks ? mark(of: index) : 0, to: &writer)
        index += 1
      }
      return writer.bytes.isEmpty ? nil : writer.bytes
    }
  }

  /// Appends the entries of a page from a peer. Throws `WireError` if an entry is invalid.
  package mutating func append(page: [UInt8]) throws {
    try ByteReader.reading(page) { reader in
      repeat { try readEntry(from: &reader) } while !reader.isAtEnd
    }
  }

  private func write(_ index: Int, mark: UInt64, to writer: inout ByteWriter) {
    let attributes: Attributes = self[index]
    writer.byte(
      attributes.kind.rawValue | (attributes.isSparse ? Self.sparseFlag : 0) | (mark == 0 ? 0 : Self.markFlag)
    )
    writer.number(depth(of: index))
    writer.blob(name(of: index))
    writer.number(attributes.permissions)
    writer.number(UInt64(bitPattern: attributes.seconds))
    writer.number(attributes.nanoseconds)
    if attributes.kind == .file { writer.number(attributes.size) }
    if attributes.kind == .link { writer.blob(symlinkTarget(of: index)) }
    if mark != 0 { writer.fixed(mark) }
  }

  private mutating func readEntry(from reader: inout ByteReader) throws(WireError) {
    let tag: UInt8 = try reader.byte()
    guard let kind = Kind(rawValue: tag & ~(Self.sparseFlag | Self.markFlag)) else {
      throw WireError("an entry has the unknown kind \(tag)")
    }
    let depth: Int = try reader.number()
    let name: [UInt8] = try reader.blob(atMost: ResourceLimits.nameLength)
    let permissions: UInt16 = try reader.number()
    let seconds = Int64(bitPattern: try reader.number())
    let nanoseconds: UInt32 = try reader.number(atMost: 999_999_999)
    let size: Int64 = kind == .file ? try reader.number() : 0
    let target: [UInt8] = kind == .link ? try reader.blob(atMost: ResourceLimits.symlinkTargetLength) : []
    let attributes = Attributes(
      kind: kind, size: size, permissions: permissions, seconds: seconds, nanoseconds: nanoseconds,
      isSparse: tag & Self.sparseFlag != 0)
    try append(depth: depth, name: name, attributes, symlinkTarget: target)
    if tag & Self.markFlag != 0 { setMark(try reader.fixed(), of: count - 1) }
  }
}
