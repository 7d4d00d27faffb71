import NearbyPlatform
import NearbyWire

extension Session {
  /// The streams that members open to this node. A stream that is not taken or not read delays no other
  /// traffic. While 256 streams wait to be taken, further ones are closed.
  public var streams: Incoming<ByteStream> {
    core.streams.incoming(on: loop) { [core] stream in
      core.release(stream.channel)
      return stream
    }
  }

  /// Opens a stream, which appears in the peer's `streams`. Waits while a lost connection is being restored.
  ///
  /// Throws `.invalidArgument` if `name` has more than 255 bytes, `.notConnected` if `peer` is not a member,
  /// `.connectionLost` if it leaves during the wait, `.closed` if the session is closed, and `.limitExceeded`
  /// if 128 streams and resources to the peer are open. Cancelling the task throws `CancellationError`.
  public func openStream(named name: String, to peer: Peer) async throws -> ByteStream {
    guard name.utf8.count <= SessionLimits.streamNameBytes else {
      throw NearbyError(
        .invalidArgument, "a stream's name may have \(SessionLimits.streamNameBytes) bytes at most.")
    }
    return ByteStream(name: name, channel: try await core.open(.stream(name: name), to: peer))
  }

  /// Opens a channel for a transfer. Waits while the peer is reconnecting, and while too many channels are
  /// open.
  package func openResourceChannel(to peer: Peer) async throws -> any RecordChannel {
    try await core.open(.resource, to: peer)
  }

  /// The channels that members open to this node for transfers.
  package var resourceChannels: Incoming<ResourceChannel> { core.incomingResourceChannels }
}

/// A channel that a member has opened for a transfer. If `isStranger` is true, the memory that the transfer
/// takes must count against a budget that all strangers share.
package typealias ResourceChannel = (peer: Peer, records: any RecordChannel, isStranger: Bool)

extension SessionCore {
  var incomingResourceChannels: Incoming<ResourceChannel> {
    resourceChannels.incoming(on: node.loop) { [self] channel in
      release(channel)
      return (channel.peer, channel, channel.membership.isStranger)
    }
  }

  func open(_ purpose: ChannelPurpose, to peer: Peer) async throws -> Channel {
    var membership: Membership = try node.loop.locked { try member(peer) }
    while true {
      switch try await open(purpose, on: membership) {
      case .opened(let channel): return channel
      case .passed(let successor): membership = successor
      }
    }
  }

  /// The result of opening a channel on one membership: the channel, or the successor to try instead.
  private enum Opening {
    case opened(Channel)
    case passed(to: Membership)
  }

  private func open(_ purpose: ChannelPurpose, on membership: Membership) async throws -> Opening {
    try await node.loop.wait(on: membership.changes) {
      if membership.ending != nil { throw membership.loss }
      guard membership.connection != nil else {
        guard let successor = membership.successor, successor.ending == nil else { return nil }
        return .passed(to: successor)
      }
      if let channel = membership.open(purpose) { return .opened(channel) }
      // A transfer waits for a free channel, since other transfers end by themselves. Streams may stay open
      // forever, so opening one fails instead.
      guard purpose != .resource else { return nil }
      throw NearbyError(
        .limitExceeded,
        "\(SessionLimits.channels) streams to \(membership.peer) are open already. Close one first."
      )
    }
  }
}
