import FoundationEssentials
import NearbyPlatform

/// A named, two-way stream of bytes to one member of a session, with its own flow control.
///
/// Get a stream from `Session.openStream` or `Session.streams`, and iterate over it or call `read`. A stream
/// does not outlive its connection: if the connection is lost, both ends read what had arrived and then get
/// `.connectionLost`. Releasing the last reference closes the stream.
public struct ByteStream: AsyncSequence, AsyncIteratorProtocol, Sendable {
  private static let chunkSize: Int = 256 << 10

  /// The name that was passed to `Session.openStream`.
  public let name: String
  let channel: Channel

  /// The peer at the other end of the stream.
  public var peer: Peer { channel.peer }

  /// Queues `data` for sending, and waits while the peer is too far behind in reading.
  ///
  /// Throws `.closed` after `finish` or once either end has closed the stream, and `.connectionLost` if the
  /// connection is lost. Cancelling the task throws `CancellationError`, and part of `data` may have been
  /// sent.
  public func write(_ data: Data) async throws {
    for start in stride(from: data.startIndex, to: data.endIndex, by: Self.chunkSize) {
      let chunk: Data = data[start...].prefix(Self.chunkSize)
      try await channel.write(chunk.withUnsafeBytes { Buffer(copying: $0) })
      // A fast peer never makes the writer wait, and other tasks need the thread too.
      if chunk.count == Self.chunkSize { await Task.yield() }
    }
  }

  /// Returns the next bytes, in pieces of any size, or nil once the stream is closed or the peer has finished
  /// writing.
  ///
  /// Throws `.connectionLost` if the connection is lost, and `.closed` if this side closes the session.
  /// Cancelling the task throws `CancellationError` and loses no data.
  public func read() async throws -> Data? { try await channel.read()?.withBytes { Data($0) } }

  /// Ends this side's writing. The peer reads to the end of the stream, and can still reply.
  public func finish() { channel.finish() }

  /// Ends both directions. Data that was written is still sent, and unread data is discarded.
  public func close() { channel.close() }

  /// Returns the next bytes, or nil at the end of the stream. It is `read` under the name that
  /// `for try await` calls.
  public func next() async throws -> Data? { try await read() }

  /// Returns the stream itself. All iterators share one read position.
  public func makeAsyncIterator() -> ByteStream { self }
}
