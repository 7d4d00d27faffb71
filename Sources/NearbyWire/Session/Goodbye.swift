/// The last frame on a connection: a refusal before a link is made, a parting after.
package struct Goodbye: Equatable, Sendable {
  package enum Reason: UInt8, Sendable, CaseIterable {
    case left, declined, untrusted, wrongService, encryptionMismatch, protocolViolation, busy,
      unknownMembership
    case superseded, suspending
  }

  package let reason: Reason
  /// For people. It comes from the peer, so it is not safe to print as it is.
  package let text: String

  /// Cuts `text` to fit.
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
