/// The last frame on a connection, which gives the reason for refusing a request or for closing. A connection
/// that ends without a goodbye counts as lost.
package struct Goodbye: Equatable, Sendable {
  package enum Reason: UInt8, Sendable, CaseIterable {
    case left, declined, untrusted, wrongService, encryptionMismatch, protocolViolation, busy,
      unknownMembership
    case superseded, suspending
  }

  package let reason: Reason
  /// An explanation for people. It may come from the peer, so escape it before printing.
  package let text: String

  /// Creates a goodbye, and truncates `text` to `SessionLimits.reasonBytes`.
  package init(_ reason: Reason, _ text: String = "") {
    self.reason = reason
    var scalars = String.UnicodeScalarView(
      text.unicodeScalars.prefix(SessionLimits.reasonBytes))
    while String(scalars).utf8.count > SessionLimits.reasonBytes { scalars.removeLast() }
    self.text = String(scalars)
  }

  init(from reader: inout ByteReader) throws(WireError) {
    reason = Reason(rawValue: try reader.byte()) ?? .left
    text = try reader.text(atMost: SessionLimits.reasonBytes)
  }

  func write(to writer: inout ByteWriter) {
    writer.byte(reason.rawValue)
    writer.text(text)
  }
}
