import FoundationEssentials
import NearbyPlatform

/// A named, two-way stream of bytes to one member, with its own flow control.
///
/// Iterate over it, or call `read`. A stream does not outlive its connection: after a lost link, both ends get
/// what had arrived and then `.connectionLost`. Dropping the last reference closes it.
public struct ByteStream: AsyncSequence, AsyncIteratorProtocol, Sendable {
  private static let chunkSize: Int = 256 << 10

  /// The name that the opener gave it.
  public let name: String
  let channel: Channel

  /// The other end.
  public var peer: Peer { channel.peer }

  /// Queues `data`, waiting while the peer is behind. Throws `.closed` once either end has closed the stream.
  /// If the task is cancelled, part of `data` may have been sent.
  public func write(_ data: Data) async throws {
    for start in stride(from: data.startIndex, to: data.endIndex, by: Self.chunkSize) {
      let chunk: Data = data[start...].prefix(Self.chunkSize)
      try await channel.write(chunk.withUnsafeBytes { Buffer(copying: $0) })
      // A fast peer never makes the writer wait, and other tasks need the thread too.
      if chunk.count == Self.chunkSize { await Task.yield() }
    }
  }

  /// The next bytes, in pieces of any size, or nil once the peer has finished or closed.
  public func read() async throws -> Data? { try await channel.read()?.withBytes { Data($0) } }

  /// Ends this side's writing. The peer reads to the end, and can still reply.
  public func finish() { channel.finish() }

  /// Ends both directions. What was written still goes out; what is unread is dropped.
  public func close() { channel.close() }

  /// The same as `read`.
  public func next() async throws -> Data? { try await read() }

  /// The stream itself, which keeps no position of its own.
  public func makeAsyncIterator() -> ByteStream { self }
}
