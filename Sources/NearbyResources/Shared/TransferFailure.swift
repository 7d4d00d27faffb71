import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// An error of a transfer in two forms: a full error for the local user, and a reason for the peer that omits
/// this machine's paths.
///
/// The engine converts every error to this type before it reports the error or sends it to the peer.
struct TransferFailure: Error {
  /// The library's error code for each code of an `abort` or `drop` message.
  static let codes: [AbortCode: NearbyError.Code] = [
    .protocolViolation: .protocolViolation, .declined: .declined, .cancelled: .cancelled,
    .interrupted: .interrupted, .noSpace: .noSpace, .storage: .storage, .sourceChanged: .sourceChanged,
    .sourceUnreadable: .sourceUnreadable, .limitExceeded: .limitExceeded,
  ]

  let error: NearbyError
  let reasonForPeer: String

  /// The code that describes this failure to the peer. It is nil if the protocol has no such code, as for a
  /// lost connection.
  var abortCode: AbortCode? { Self.codes.first { $0.value == error.code }?.key }

  /// Whether the receiver should discard the item's partial data, because the item will not be offered again.
  var discardsPartial: Bool { [.cancelled, .declined, .protocolViolation].contains(error.code) }

  var verdict: ItemVerdict.Outcome { .failed(abortCode ?? .interrupted, reason: reasonForPeer) }

  /// Returns the `drop` message that reports this failure of item number `item` to the peer.
  func dropping(_ item: Int) -> ResourceMessage {
    .drop(item: item, abortCode ?? .interrupted, reason: reasonForPeer)
  }

  /// Creates a failure of the sender's files. The sender must wrap its own system errors this way, because an
  /// unwrapped `SystemError` is treated as a failure of the inbox.
  init(source code: NearbyError.Code, _ message: String, cause: (any Error)? = nil) {
    error = NearbyError(code, message, cause: cause)
    reasonForPeer =
      code == .sourceChanged ? "the source changed while it was sent" : "the source cannot be read"
  }

  /// Creates a failure for an error that the application's `write` closure threw.
  init(destination cause: any Error) {
    self.init(NearbyError(.storage, "\(cause)", cause: cause), "the receiver's output stopped taking bytes")
  }

  /// Converts any error into an error for the local user and a reason for the peer. An error of an unknown
  /// type counts as a storage error. `peer` is named in the message about a protocol violation.
  init(_ cause: any Error, peer: Peer? = nil) {
    switch cause {
    case let failure as TransferFailure:
      self = failure
    case let cause as AllItemsFailed:
      self = cause.failure
    case let cause as NearbyError:
      self.init(cause, cause.message)
    case is CancellationError:
      self.init(NearbyError(.interrupted, "the transfer was interrupted"), "the transfer was interrupted")
    case let cause as WireError:
      let message: String = "\(peer.map { printable($0.name) } ?? "the peer") broke the protocol: \(cause)"
      self.init(NearbyError(.protocolViolation, message), cause.description)
    case let cause as SystemError:
      self.init(storage: cause.description, brief: cause.reason, isOutOfSpace: cause.isOutOfSpace)
    case let cause as AnchoredFolder.DiskGone:
      self.init(
        NearbyError(.storage, cause.description),
        "the disk that holds its inbox is gone. It will resume when the disk is back.")
    case let cause as Database.Failure:
      self.init(
        storage: cause.description, brief: "its journal cannot be written", isOutOfSpace: cause.isOutOfSpace)
    default:
      self.init(storage: "\(cause)", brief: "an unexpected error", isOutOfSpace: false)
    }
  }

  private init(_ error: NearbyError, _ reasonForPeer: String) {
    self.error = error
    self.reasonForPeer = reasonForPeer
  }

  private init(storage message: String, brief: String, isOutOfSpace: Bool) {
    let full: String = "the inbox's disk is full (no space left). Free some space and it will resume."
    if isOutOfSpace {
      self.init(NearbyError(.noSpace, "\(message). Free some space and it will resume."), full)
    } else {
      self.init(NearbyError(.storage, message), "cannot write to the inbox: \(brief)")
    }
  }
}

/// The error that stops work once every item that the work serves has failed.
struct AllItemsFailed: Error {
  /// The failure of one of the items, which represents them all.
  let failure: TransferFailure
}

/// Runs `body`, and converts any error that it throws to a `NearbyError`.
func reportingStorageErrors<Result>(_ body: () throws -> Result) throws -> Result {
  do {
    return try body()
  } catch {
    throw TransferFailure(error).error
  }
}

extension NearbyError {
  static let transferCancelled = NearbyError(.cancelled, "the transfer was cancelled")
}
