import FoundationEssentials
import NearbyPlatform

extension Session {
  /// The messages from all members. A sender has to wait once 2 MiB of its reliable messages are unread.
  /// While 1,024 unreliable messages are unread, further ones are discarded.
  public var messages: Incoming<Message> { core.messages.incoming(on: loop) { [core] in core.claim($0) } }

  /// Sends `data` to `peers`, or to every member if `peers` is nil.
  ///
  /// A reliable message is queued by the time that the call returns, and the call waits for any peer that is
  /// 2 MiB behind. The message arrives unless the peer leaves the session first. An unreliable message never
  /// waits, and is not sent to a member that is reconnecting.
  ///
  /// Throws `.limitExceeded` above `delivery.sizeLimit`, `.notConnected` if one of `peers` is not a member,
  /// and `.closed` if the session is closed. Cancelling the task throws `CancellationError`, and members that
  /// had room may still receive the message.
  public func send(_ data: Data, to peers: [Peer]? = nil, delivery: Delivery = .reliable) async throws {
    guard data.count <= delivery.sizeLimit else {
      let remedy: String = data.count <= Delivery.reliable.sizeLimit ? "Send it reliably" : "Use a stream"
      throw NearbyError(
        .limitExceeded,
        "\(delivery) messages may have \(delivery.sizeLimit) bytes, not \(data.count). \(remedy).")
    }
    try Task.checkCancellation()
    let bytes: [UInt8] = Array(data)
    // Members that have room get the message at once, so that a slow member does not delay them.
    let behind: [Membership] = try loop.locked {
      try core.members(peers).filter { membership in
        guard delivery == .unreliable else { return !membership.send(message: bytes) }
        membership.send(datagram: bytes)
        return false
      }
    }
    var failure: NearbyError?
    for membership in behind {
      try await loop.wait(on: membership.changes) { () -> Void? in
        guard let reason = membership.ending else { return membership.send(message: bytes) ? () : nil }
        if core.isClosed { throw NearbyError.sessionClosed }
        failure = NearbyError(.notConnected, reason.message)
        return ()
      }
    }
    if peers != nil, let failure { throw failure }
  }

  /// Sends `value` as JSON, which the receiver reads with `Message.decode`.
  ///
  /// Throws `.invalidArgument` if the value cannot be encoded, and otherwise acts as `send(_:to:delivery:)`
  /// does.
  public func send(encoding value: some Encodable, to peers: [Peer]? = nil, delivery: Delivery = .reliable)
    async throws
  {
    try await send(Message.encode(value), to: peers, delivery: delivery)
  }
}
