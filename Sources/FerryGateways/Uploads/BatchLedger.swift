import NearbyPlatform
import NearbyResources
import NearbyWire

/// How far each file of a batch has got, and whether the batch is over. It does no I/O.
struct BatchLedger {
  enum Ending: Equatable {
    /// Every file has arrived or been given up.
    case settled
    case cancelledBySender
    case cancelledHere
    case expired
    case stopped

    /// Why the files that are still open do not arrive.
    var reason: String {
      switch self {
      case .settled: "it did not arrive"
      case .cancelledBySender: "the sender cancelled it"
      case .cancelledHere: "it was cancelled on this device"
      case .expired: "the sender went silent"
      case .stopped: "Ferry stopped before it arrived"
      }
    }
  }

  private(set) var files: [ExpectedFile]
  private(set) var arrivals: [Arrival] = []
  private(set) var arrived: Set<Int> = []
  /// The files given up, with the reason.
  private var lost: [Int: String] = [:]
  /// For files that may be tried again: how often each has failed, and why it last did.
  private var failures: [Int: (count: Int, reason: String)] = [:]

  var ending: Ending?
  var partials: [Int: PartialFile] = [:]
  /// What to tell a client that missed the answer to a file that could not be saved.
  var refusals: [Int: Refusal] = [:]
  var isOfferAnswered: Bool = false
  /// For each file, the latest upload whose answer has not yet been sent. One that was replaced does not
  /// count, since its dead connection may linger.
  var uploads: [Int: ObjectIdentifier] = [:]
  var lastActivity: ContinuousClock.Instant = .now

  init(files: [ExpectedFile]) { self.files = files }

  var missing: [Int] { files.indices.filter { !arrived.contains($0) } }
  var openCount: Int { files.count - arrived.count - lost.count }

  /// The arrivals, of which the first tells what all have displaced, so that the user is told once.
  var summarizedArrivals: [Arrival] {
    var displaced = DeliveryReport.Displacement.summary(of: arrivals.flatMap(\.displaced))
    return arrivals.map { arrival in
      var arrival: Arrival = arrival
      arrival.displaced = exchange(&displaced, with: [])
      return arrival
    }
  }

  /// When the batch ends unless something happens. Never while the client is owed an answer.
  func deadline(under rules: Batch.Rules) -> ContinuousClock.Instant? {
    guard isOfferAnswered, uploads.isEmpty else { return nil }
    return lastActivity + (openCount == 0 ? .zero : failures.count == openCount ? rules.retry : rules.idle)
  }

  func isOpen(_ index: Int) -> Bool {
    files.indices.contains(index) && !arrived.contains(index) && lost[index] == nil
  }

  /// Why a file that has not arrived is missing, if it has a reason of its own.
  func trouble(with index: Int) -> String? { lost[index] ?? failures[index]?.reason }

  /// Throws unless the file may still be uploaded. `gone` is the status for one that is no longer wanted.
  func checkOpen(_ index: Int, otherwise gone: Int) throws {
    if let refusal = refusals[index] { throw refusal }
    switch ending {
    case .cancelledHere: throw Refusal(gone, "The receiver cancelled the transfer.")
    case .expired: throw Refusal(gone, "The transfer was silent for too long.")
    case .some: throw Refusal(gone, "The transfer has ended.")
    case nil: guard isOpen(index) else { throw Refusal(gone, "That file is not expected.") }
    }
  }

  func omissions(after ending: Ending) -> [Omission] {
    let named: [Omission] = missing.prefix(GatewayLimits.namedOmissions).map {
      Omission(path: LocalPath(bytes: files[$0].path.bytes), reason: trouble(with: $0) ?? ending.reason)
    }
    let more: Int = files.count - arrived.count - named.count
    return named + (more > 0 ? [Omission(path: "\(more) more files", reason: ending.reason)] : [])
  }

  /// A commit that races a cancellation still counts: the file is in the inbox.
  mutating func record(_ arrival: Arrival, of index: Int) {
    close(index)
    lost[index] = nil
    arrived.insert(index)
    arrivals.append(arrival)
    if !arrival.skipped.isEmpty {
      refusals[index] = Refusal(412, "The receiver has a file of that name, and kept it.")
    }
  }

  mutating func fail(_ index: Int, reason: String, isFinal: Bool) {
    guard isOpen(index) else { return }
    let count: Int = (failures[index]?.count ?? 0) + 1
    close(index)
    if isFinal || count >= GatewayLimits.attempts {
      lost[index] = reason
    } else {
      failures[index] = (count, reason)
    }
  }

  /// Frees all but what a late question from the client needs.
  mutating func forgetFiles() {
    files = []
    arrivals = []
  }

  private mutating func close(_ index: Int) {
    partials[index] = nil
    failures[index] = nil
  }
}
