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

  package init(key: UInt64, wantsOnlyBest: Bool, interfaces: [[Endpoint]]) {
    self.key = key
    self.wantsOnlyBest = wantsOnlyBest
    self.interfaces = interfaces
  }

  init(from reader: inout ByteReader) throws(WireError) {
    key = try reader.fixed()
    wantsOnlyBest = try reader.byte() & 1 != 0
    interfaces = []
    for _ in 0..<(try reader.number(atMost: Self.interfaceLimit)) {
      interfaces.append(try Endpoint.list(from: &reader))
    }
  }

  func write(to writer: inout ByteWriter) {
    writer.fixed(key)
    writer.byte(wantsOnlyBest ? 1 : 0)
    writer.number(min(interfaces.count, Self.interfaceLimit))
    for endpoints in interfaces.prefix(Self.interfaceLimit) { Endpoint.write(endpoints, to: &writer) }
  }
}
