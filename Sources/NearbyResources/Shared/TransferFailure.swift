import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// An error as this side's user sees it, and as the peer is told it: without this machine's paths.
struct TransferFailure: Error {
  static let codes: [AbortCode: NearbyError.Code] = [
    .protocolViolation: .protocolViolation, .declined: .declined, .cancelled: .cancelled,
    .interrupted: .interrupted, .noSpace: .noSpace, .storage: .storage, .sourceChanged: .sourceChanged,
    .sourceUnreadable: .sourceUnreadable, .limitExceeded: .limitExceeded,
  ]

  let error: NearbyError
  let reasonForPeer: String

  /// Nil for a failure of the link, which the peer cannot be told.
  var abortCode: AbortCode? { Self.codes.first { $0.value == error.code }?.key }

  /// Whether the item will not be offered again, so that what has arrived of it is of no use.
  var discardsPartial: Bool { [.cancelled, .declined, .protocolViolation].contains(error.code) }

  var verdict: ItemVerdict.Outcome { .failed(abortCode ?? .interrupted, reason: reasonForPeer) }

  /// The message that gives up an item for this reason.
  func dropping(_ item: Int) -> ResourceMessage {
    .drop(item: item, abortCode ?? .interrupted, reason: reasonForPeer)
  }

  /// A problem with the sender's files. The sender wraps these itself, so a bare system error is the inbox's.
  init(source code: NearbyError.Code, _ message: String, cause: (any Error)? = nil) {
    error = NearbyError(code, message, cause: cause)
    reasonForPeer =
      code == .sourceChanged ? "the source changed while it was sent" : "the source cannot be read"
  }

  /// The application's own destination for the bytes failed.
  init(destination cause: any Error) {
    self.init(NearbyError(.storage, "\(cause)", cause: cause), "the receiver's output stopped taking bytes")
  }

  init(_ cause: any Error, peer: Peer? = nil) {
    switch cause {
    case let failure as TransferFailure:
      self = failure
    case let abandoned as Abandoned:
      self = abandoned.failure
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

/// Ends work on items that have all been given up.
struct Abandoned: Error {
  /// That of one of them.
  let failure: TransferFailure
}

/// Runs `body`, turning whatever it throws into the library's one error type.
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
