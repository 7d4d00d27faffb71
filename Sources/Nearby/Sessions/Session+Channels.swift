import NearbyPlatform
import NearbyWire

extension Session {
  /// The streams that members open. One that is not taken or not read holds up nothing else.
  public var streams: Incoming<ByteStream> {
    core.streams.incoming(on: loop) { [core] stream in
      core.release(stream.channel)
      return stream
    }
  }

  /// Opens a stream, which appears in the peer's `streams`. `name` may have up to 255 bytes.
  ///
  /// Waits while a lost link is being restored. Throws `.limitExceeded` with 128 streams and resources open to the peer.
  public func openStream(named name: String, to peer: Peer) async throws -> ByteStream {
    guard name.utf8.count <= SessionLimits.streamNameBytes else {
      throw NearbyError(
        .invalidArgument, "a stream's name may have \(SessionLimits.streamNameBytes) bytes at most.")
    }
    return ByteStream(name: name, channel: try await core.open(.stream(name: name), to: peer))
  }

  /// Waits while a reconnecting session brings the peer back, and for a free channel.
  package func openResourceChannel(to peer: Peer) async throws -> any RecordChannel {
    try await core.open(.resource, to: peer)
  }

  package var resourceChannels: Incoming<ResourceChannel> { core.incomingResourceChannels }
}

/// A channel that a member has opened for a resource. What a stranger makes this node hold counts against a budget
/// that all strangers share.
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

  private enum Opening {
    case opened(Channel)
    case passed(to: Membership)
  }

  private func open(_ purpose: ChannelPurpose, on membership: Membership) async throws -> Opening {
    try await node.loop.wait(on: membership.changes) {
      if membership.ending != nil { throw membership.loss }
      guard membership.connection != nil else {
        return membership.successor.flatMap { $0.ending == nil ? .passed(to: $0) : nil }
      }
      if let channel = membership.open(purpose) { return .opened(channel) }
      // A transfer ends by itself and frees its channel; a stream may never.
      guard purpose != .resource else { return nil }
      throw NearbyError(
        .limitExceeded,
        "\(SessionLimits.channels) streams to \(membership.peer) are open already. Close one first."
      )
    }
  }
}
