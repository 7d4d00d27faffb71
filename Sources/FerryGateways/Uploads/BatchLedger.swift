import NearbyPlatform
import NearbyResources
import NearbyWire

/// The state of each file of a `Batch`, and whether the batch has ended. `Batch` and `FileUpload` change the
/// ledger under the batch's lock, and it does no I/O.
///
/// A file is identified by its index in `files`. Each file is in exactly one of three states: it has arrived,
/// it has failed for good, or it is open, which means that it may still be uploaded.
struct BatchLedger {
  /// The cause of a batch's end.
  enum Ending: Equatable {
    /// Every file has arrived or has failed for good.
    case settled
    case cancelledBySender
    /// This device's user cancelled the transfer.
    case cancelledHere
    /// The client made no request within the time limit.
    case expired
    /// The gateway stopped while files were still open.
    case stopped

    /// The explanation, for this device's user, of why a file that was still open did not arrive.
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
  /// The indices of the files that were committed.
  private(set) var arrived: Set<Int> = []
  /// The reason for each file that has failed for good or was cancelled, by file index.
  private var finalFailures: [Int: String] = [:]
  /// The number of failed uploads and the latest reason, for each file that may still be tried again.
  private var failures: [Int: (count: Int, reason: String)] = [:]

  /// How the batch ended, or nil while it is running.
  var ending: Ending?
  var partials: [Int: PartialFile] = [:]
  /// The error response for each file that could not be saved. It is repeated to a client that missed it and
  /// asks about the file again.
  var refusals: [Int: Refusal] = [:]
  /// Whether the request that carried the offer is over. The batch cannot expire before then.
  var isOfferAnswered: Bool = false
  /// The latest `FileUpload` of each file whose response has not been sent yet. An upload that a newer one
  /// has replaced is not listed, because its dead connection may stay open for a long time.
  var uploads: [Int: ObjectIdentifier] = [:]
  var lastActivity: ContinuousClock.Instant = .now

  init(files: [ExpectedFile]) { self.files = files }

  /// The indices of the files that have not arrived, whether they are open or have failed.
  var missing: [Int] { files.indices.filter { !arrived.contains($0) } }
  /// The number of files that may still be uploaded.
  var openCount: Int { files.count - arrived.count - finalFailures.count }

  /// The arrivals, with one summary of all displaced inbox files attached to the first arrival and none to
  /// the rest. The user then gets a single message about displaced files.
  var summarizedArrivals: [Arrival] {
    var displaced = DeliveryReport.Displacement.summary(of: arrivals.flatMap(\.displaced))
    return arrivals.map { arrival in
      var arrival: Arrival = arrival
      arrival.displaced = exchange(&displaced, with: [])
      return arrival
    }
  }

  /// Returns when the batch ends if no further request comes. Returns nil while the offer or an upload has
  /// not been answered, because the client is then waiting for this device.
  func deadline(under rules: Batch.Rules) -> ContinuousClock.Instant? {
    guard isOfferAnswered, uploads.isEmpty else { return nil }
    if openCount == 0 { return lastActivity }
    let hasOnlyFailedFiles: Bool = failures.count == openCount
    return lastActivity + (hasOnlyFailedFiles ? rules.retry : rules.idle)
  }

  func isOpen(_ index: Int) -> Bool {
    files.indices.contains(index) && !arrived.contains(index) && finalFailures[index] == nil
  }

  /// Returns why the upload of a file last failed, or nil if it never failed.
  func trouble(with index: Int) -> String? { finalFailures[index] ?? failures[index]?.reason }

  /// Throws a `Refusal` unless the file may still be uploaded. `gone` is the HTTP status for a file that is
  /// not expected any more.
  func checkOpen(_ index: Int, otherwise gone: Int) throws {
    if let refusal = refusals[index] { throw refusal }
    switch ending {
    case .cancelledHere: throw Refusal(gone, "The receiver cancelled the transfer.")
    case .expired: throw Refusal(gone, "The transfer was silent for too long.")
    case .some: throw Refusal(gone, "The transfer has ended.")
    case nil: guard isOpen(index) else { throw Refusal(gone, "That file is not expected.") }
    }
  }

  /// Lists the missing files with their reasons, for the user. Beyond `GatewayLimits.namedOmissions`, one
  /// last element counts the remaining files.
  func omissions(after ending: Ending) -> [Omission] {
    let named: [Omission] = missing.prefix(GatewayLimits.namedOmissions).map {
      Omission(path: LocalPath(bytes: files[$0].path.bytes), reason: trouble(with: $0) ?? ending.reason)
    }
    let more: Int = files.count - arrived.count - named.count
    return named + (more > 0 ? [Omission(path: "\(more) more files", reason: ending.reason)] : [])
  }

  /// Records that a file was committed. A commit that races with a cancel still counts as an arrival, because
  /// the file is in the inbox.
  mutating func record(_ arrival: Arrival, of index: Int) {
    close(index)
    finalFailures[index] = nil
    arrived.insert(index)
    arrivals.append(arrival)
    if !arrival.skipped.isEmpty {
      refusals[index] = Refusal(412, "The receiver has a file of that name, and kept it.")
    }
  }

  /// Records a failed upload of an open file. The file fails for good if `isFinal` is set or it has used all
  /// its tries.
  mutating func fail(_ index: Int, reason: String, isFinal: Bool) {
    guard isOpen(index) else { return }
    let count: Int = (failures[index]?.count ?? 0) + 1
    close(index)
    if isFinal || count >= GatewayLimits.attempts {
      finalFailures[index] = reason
    } else {
      failures[index] = (count, reason)
    }
  }

  /// Frees the lists of files and arrivals once the batch has ended. The ledger keeps only what is needed to
  /// answer a client that asks later about a file's state.
  mutating func forgetFiles() {
    files = []
    arrivals = []
  }

  private mutating func close(_ index: Int) {
    partials[index] = nil
    failures[index] = nil
  }
}
