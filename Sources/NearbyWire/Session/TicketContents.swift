/// The wire form of a `Ticket`: the ID that a node must prove, and the endpoints at which to dial it.
package struct TicketContents: Hashable, Sendable {
  private static let prefix: String = "nearby:"
  private static let version: UInt8 = 1

  package let id: [UInt8]
  package let endpoints: [Endpoint]

  package init(id: [UInt8], endpoints: [Endpoint]) {
    self.id = id
    self.endpoints = Array(endpoints.prefix(SessionLimits.addresses))
  }

  package init(_ text: String) throws(WireError) {
    let trimmed: Substring = text.drop(while: \.isWhitespace)
    guard trimmed.prefix(Self.prefix.count).lowercased() == Self.prefix,
      let bytes = Base32.decode(trimmed.dropFirst(Self.prefix.count).utf8)
    else { throw WireError("a ticket is \"\(Self.prefix)\" and then letters and digits") }
    self = try bytes.withUnsafeBytes { raw in
      Result { () throws(WireError) in try Self.read(ByteReader(raw)) }
    }.get()
  }

  package var text: String {
    var writer = ByteWriter()
    writer.byte(Self.version)
    writer.raw(id)
    Endpoint.write(endpoints, to: &writer)
    return Self.prefix + Base32.encode(writer.bytes)
  }

  private static func read(_ reader: ByteReader) throws(WireError) -> TicketContents {
    var reader: ByteReader = reader
    guard try reader.byte() == version else {
      throw WireError("it was made by a newer version; update this program")
    }
    return TicketContents(id: try reader.raw(32), endpoints: try Endpoint.list(from: &reader))
  }
}
