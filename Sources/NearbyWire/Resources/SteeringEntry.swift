/// The wire form of one `SteeringNote`, such as a pause or a cancel, in a `steering` message.
/// docs/internals/transfer-protocol.md gives the kinds.
package struct SteeringEntry: Equatable, Sendable {
  package static let largestSize: Int = 34

  /// The raw value of the note's kind. A reader skips a kind that it does not know.
  package let kind: UInt8
  /// The ID of the item, or nil if the note applies to all items from the sender.
  package let item: UInt128?
  /// The item's fingerprint, or 0 for any version.
  package let version: UInt128

  package init(kind: UInt8, item: UInt128?, version: UInt128) {
    self.kind = kind
    self.item = item
    self.version = version
  }

  init(from reader: inout ByteReader) throws(WireError) {
    kind = try reader.byte()
    let itemCount: Int = try reader.number(atMost: 1)
    item = itemCount == 1 ? try reader.fixed(UInt128.self) : nil
    version = try reader.fixed()
  }

  func write(to writer: inout ByteWriter) {
    writer.byte(kind)
    writer.number(item == nil ? 0 : 1)
    if let item { writer.fixed(item) }
    writer.fixed(version)
  }
}
