import NearbyPlatform
import NearbyWire

/// The local end of one numbered channel on a connection.
///
/// `ByteStream` wraps a channel, and the transfer engine uses it as a `RecordChannel`. Its methods take the
/// loop's lock themselves. A channel ends with its connection, and releasing the last reference closes it.
final class Channel: RecordChannel {
  private let id: UInt32
  let membership: Membership
  private let connection: Connection
  private let inbox: ChannelInbox

  init(id: UInt32, membership: Membership, connection: Connection, inbox: ChannelInbox) {
    self.id = id
    self.membership = membership
    self.connection = connection
    self.inbox = inbox
  }

  // The last reference may be released under the loop's lock, so the close is posted to the loop.
  deinit { loop.post { [membership, id, inbox] in membership.finish(id, inbox, closing: true) } }

  var peer: Peer { membership.peer }
  var congestedTime: Duration { loop.locked { connection.congestedTime } }
  var path: ChannelPath? { loop.locked { ChannelPath(connection) } }
  /// The statistics of the channel's TCP connection, or nil if that connection is closing or has no socket.
  var statistics: Socket.Statistics? {
    loop.locked { connection.isOpen ? connection.socket?.statistics : nil }
  }
  var peerEndpoint: Endpoint? {
    loop.locked { membership.listeningAddress }.map { Endpoint(ip: $0.ip, port: $0.port) }
  }
  var isReadable: Bool { inbox.isReadable }
  private var loop: EventLoop { membership.node.loop }

  /// Queues `record`. When the socket has room, the caller's own thread encrypts and sends the record while
  /// it is still in the CPU cache.
  func write(_ record: Buffer) async throws {
    guard (1...SessionLimits.recordBytes).contains(record.count) else {
      throw NearbyError(.invalidArgument, "a record cannot have \(record.count) bytes.")
    }
    try await loop.wait(on: inbox.writers) { () -> Void? in
      guard membership.connection === connection || inbox.wasClosed else { throw membership.loss }
      let result: ChannelMultiplexer.WriteResult =
        membership.connection === connection
        ? membership.machine.channels.write(record, size: record.count, to: id) : .closed
      switch result {
      case .queued:
        connection.flush()
        return ()
      case .mustWait: return nil
      case .closed: throw NearbyError(.closed, "the stream to \(peer) is closed.")
      }
    }
  }

  func read() async throws -> Buffer? {
    try await inbox.read { loop.post { [membership, id, inbox] in membership.renewCredit(id, inbox) } }
  }

  func close() { loop.locked { membership.finish(id, inbox, closing: true) } }

  /// Ends this side's writing. The channel can still be read.
  func finish() { loop.locked { membership.finish(id, inbox, closing: false) } }

  func ring(_ bell: Bell) { inbox.ring(bell) }

  func permitted(_ endpoints: [Endpoint]) -> [Endpoint] {
    loop.locked { endpoints.filter { !membership.addresses(from: [$0]).isEmpty } }
  }

  func makeSideChannels() -> SideChannels? { loop.locked { SideChannels(beside: membership.session) } }

  func makeLinkFinder() -> LinkFinder? {
    guard let route = connection.route, !route.address.isLoopback else { return nil }
    return makeSideChannels().map { LinkFinder(beside: self, isDialer: connection.isDialer, through: $0) }
  }

  /// Returns once the membership has stopped using the connection that this channel is on.
  func waitUntilDisconnected() async throws {
    try await loop.wait(on: membership.changes) { membership.connection === connection ? nil : () }
  }

  func closeConnectionIfSilent() {
    guard !inbox.wasClosed else { return }
    loop.locked {
      let receivedAt: Deadline = connection.lastHeard
      let timeout: Duration = max(NearbyLimits.outlivedSilence - (.now - receivedAt), NearbyLimits.replyTime)
      _ = loop.schedule(after: timeout) { [connection] in
        guard connection.lastHeard == receivedAt else { return }
        connection.fail(NearbyError(.connectionLost, "\(connection.label) stopped answering."))
      }
    }
  }
}

extension Membership {
  /// Ends writing on channel `id`. With `closing` it also ends reading and discards unread records, and the
  /// membership of a side channel ends.
  ///
  /// Channel numbers start again with each connection, so `inbox` identifies which channel the caller means.
  fileprivate func finish(_ id: UInt32, _ inbox: ChannelInbox, closing: Bool) {
    if closing { inbox.end(.success(()), discarding: true) }
    defer { if closing { session.endSide(self) } }
    guard inboxes[id] === inbox else { return }
    if closing { inboxes[id] = nil }
    machine.channels.finish(id, closing: closing)
    inbox.writers.wakeAll()
    connection?.flush()
  }

  /// Grants the peer new credit for the records that have been read from `inbox`.
  fileprivate func renewCredit(_ id: UInt32, _ inbox: ChannelInbox) {
    guard inboxes[id] === inbox else { return }
    inbox.reportConsumed { machine.channels.consume($0, on: id) }
    connection?.flush()
  }
}
