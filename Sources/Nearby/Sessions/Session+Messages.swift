import FoundationEssentials
import NearbyPlatform

extension Session {
  /// Messages from every member. A sender is slowed once 2 MiB of its reliable messages are unread.
  public var messages: Incoming<Message> { core.messages.incoming(on: loop) { [core] in core.claim($0) } }

  /// Sends `data` to `peers`, or to every member if that is nil.
  ///
  /// A reliable message is queued by the time this returns, which waits for any peer that is 2 MiB behind. It
  /// arrives unless the peer leaves the session first. Throws `.limitExceeded` above `delivery.sizeLimit`, and
  /// `.notConnected` if a peer that was named is not a member.
  public func send(_ data: Data, to peers: [Peer]? = nil, delivery: Delivery = .reliable) async throws {
    guard data.count <= delivery.sizeLimit else {
      let remedy: String = data.count <= Delivery.reliable.sizeLimit ? "Send it reliably" : "Use a stream"
      throw NearbyError(
        .limitExceeded,
        "\(delivery) messages may have \(delivery.sizeLimit) bytes, not \(data.count). \(remedy).")
    }
    try Task.checkCancellation()
    let bytes: [UInt8] = Array(data)
    // Those who have room get the message at once, whoever else is behind.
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
        guard let ending = membership.ending else { return membership.send(message: bytes) ? () : nil }
        if core.isClosed { throw NearbyError.sessionClosed }
        failure = NearbyError(.notConnected, ending.message)
        return ()
      }
    }
    if peers != nil, let failure { throw failure }
  }

  /// Sends `value` as JSON, for `Message.decode`.
  public func send(encoding value: some Encodable, to peers: [Peer]? = nil, delivery: Delivery = .reliable)
    async throws
  {
    try await send(Message.encode(value), to: peers, delivery: delivery)
  }
}
