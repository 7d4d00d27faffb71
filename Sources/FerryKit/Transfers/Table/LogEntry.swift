import FerryHome

/// The ending of one transfer, with the facts that its line of history and its final events need.
struct LogEntry: Sendable {
  let status: TransferStatus
  let ending: TransferEnding
  let id: TransferID
  var attempt: Int?
  var version: UInt128 = 0
  /// Whether an earlier run may have logged this arrival. If the history has it, it is not logged or reported
  /// again.
  var mayRepeat: Bool = false

  /// The bytes that identify this version of this transfer in the history.
  var key: [UInt8] { id.bytes + version.bigEndianBytes }
}
