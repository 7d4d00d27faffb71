/// One note in a `steering` message. docs/internals/transfer-protocol.md gives the kinds.
package struct SteeringEntry: Equatable, Sendable {
  package static let largestSize: Int = 34

  /// A reader skips a kind that it does not know.
  package let kind: UInt8
  /// Nil for all that the sender sends.
  package let item: UInt128?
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
