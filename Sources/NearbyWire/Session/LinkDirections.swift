/// The addresses at which a node can be reached over each of its links, and the key to join with. The two
/// `LinkFinder`s of a transfer exchange them to open side channels.
package struct LinkDirections: Equatable, Sendable {
  package static let interfaceLimit: Int = 16

  /// The join key with which the peer opens side channels.
  package var key: UInt64
  /// Whether the node wants only the fastest link used.
  package var wantsOnlyBest: Bool
  /// The listening endpoints on each of the node's interfaces. The dialling side sends an empty list.
  package var interfaces: [[Endpoint]]
  /// The number of further connections that the node wants on the first link, up to 31.
  package var furtherConnections: Int

  package init(key: UInt64, wantsOnlyBest: Bool, interfaces: [[Endpoint]], furtherConnections: Int = 0) {
    self.key = key
    self.wantsOnlyBest = wantsOnlyBest
    self.interfaces = interfaces
    self.furtherConnections = furtherConnections
  }

  init(from reader: inout ByteReader) throws(WireError) {
    key = try reader.fixed()
    let flags: UInt8 = try reader.byte()
    wantsOnlyBest = flags & 1 != 0
    furtherConnections = Int(flags >> 3)
    interfaces = []
    for _ in 0..<(try reader.number(atMost: Self.interfaceLimit)) {
      interfaces.append(try Endpoint.list(from: &reader))
    }
  }

  func write(to writer: inout ByteWriter) {
    writer.fixed(key)
    writer.byte((wantsOnlyBest ? 1 : 0) | UInt8(clamping: furtherConnections) << 3)
    writer.number(min(interfaces.count, Self.interfaceLimit))
    for endpoints in interfaces.prefix(Self.interfaceLimit) { Endpoint.write(endpoints, to: &writer) }
  }
}
