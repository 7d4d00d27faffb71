/// The ID and fingerprint of one item in an offer of several items. They are the same as if the item were
/// offered alone.
package struct ItemIdentity: Equatable, Sendable {
  package static let size: Int = 32

  package let id: UInt128
  package let fingerprint: UInt128

  package init(id: UInt128, fingerprint: UInt128) {
    self.id = id
    self.fingerprint = fingerprint
  }
}

/// The receiver's final result for one item in an offer of several items: a receipt or a failure.
package struct ItemVerdict: Equatable, Sendable {
  package enum Outcome: Equatable, Sendable {
    case delivered(DeliveryReport)
    case failed(AbortCode, reason: String)
  }

  /// The item's position in the offer, from 0.
  package let number: Int
  package let outcome: Outcome

  package init(_ number: Int, _ outcome: Outcome) {
    self.number = number
    self.outcome = outcome
  }

  /// Splits `verdicts` into groups that each fit in one record.
  package static func pages(of verdicts: [ItemVerdict]) -> [[ItemVerdict]] {
    var pages: [[ItemVerdict]] = []
    var size: Int = ResourceLimits.pageBytes
    for verdict in verdicts {
      if size >= ResourceLimits.pageBytes {
        pages.append([])
        size = 0
      }
      pages[pages.count - 1].append(verdict)
      // This allows for the verdict's numbers and length fields.
      let fields: Int = 24
      switch verdict.outcome {
      case .delivered(let report): size += fields + report.listedBytes
      case .failed(_, let reason): size += fields + reason.utf8.count
      }
    }
    return pages
  }

  init(from reader: inout ByteReader) throws(WireError) {
    number = try reader.number(atMost: ResourceLimits.items - 1)
    switch try reader.byte() {
    case 0: outcome = .delivered(try DeliveryReport(from: &reader))
    case 1: outcome = .failed(try reader.abortCode(), reason: try reader.reason())
    default: throw WireError("a verdict has an unknown outcome")
    }
  }

  func write(to writer: inout ByteWriter) {
    writer.number(number)
    switch outcome {
    case .delivered(let report):
      writer.byte(0)
      report.write(to: &writer)
    case .failed(let code, let reason):
      writer.byte(1)
      writer.failure(code, reason: reason)
    }
  }
}
