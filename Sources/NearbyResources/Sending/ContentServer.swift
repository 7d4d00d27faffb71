import FoundationEssentials
import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Answers the receiver's requests on one link by reading the source. `Sender` runs one server for each link.
///
/// It reads files synchronously, so it must run on the blocking threads.
final class ContentServer {
  private let items: OutgoingItems
  private let link: LinkChannel
  private let options: SendOptions
  private let transfer: Transfer
  private let seat: RelaySeat?
  private var encoder: ChunkEncoder?
  private var streamedBytes: Int64 = 0

  init(
    _ items: OutgoingItems, link: LinkChannel, options: SendOptions, transfer: Transfer, seat: RelaySeat?
  ) {
    self.items = items
    self.link = link
    self.options = options
    self.transfer = transfer
    self.seat = seat
  }

  /// Answers requests until the link is closed. `hasOthers` returns whether the receiver has, or may have,
  /// other sources than this link.
  func run(hasOthers: () -> Bool) async throws {
    var idleSince: ContinuousClock.Instant = .now
    while let request = try await link.requests.next() {
      if hasOthers() { encoder?.noteHeldBack(for: .now - idleSince) }
      try await answer(request)
      link.requests.endAnswer()
      try await link.send(.done)
      idleSince = .now
    }
  }

  /// Sends the answer to `request`, except for its final `done` message.
  private func answer(_ request: ContentRequest) async throws {
    if let stream = items.stream {
      guard request.form == .bytes, request.ranges.isEmpty else { throw WireError("a stream has no ranges") }
      try await send(stream, through: encoder(for: request))
      return
    }
    guard let first = request.ranges.first, let last = request.ranges.last,
      last.upperBound <= items.manifest.totalBytes
    else { throw WireError("a request lies outside what was offered") }
    var reader = ItemReader(items, within: first.lowerBound..<last.upperBound)
    do {
      switch request.form {
      case .bytes: try await sendBytes(request.ranges, from: &reader, through: encoder(for: request))
      case .digests: try await sendDigests(request.ranges, from: &reader)
      case .check: try touchFiles(request.ranges, from: &reader)
      case .chunks(let bits): try await sendChunks(request.ranges, bits: bits, from: &reader)
      }
      try reader.checkUnchanged()
    } catch is ItemReader.OnlyItemFailed {
      try await encoder?.flush()
    }
    // A failed item was sent as zeros, so its `drop` message must reach the receiver before the `done`.
    guard !items.vouch(for: reader.numbers) else { return }
    for drop in try items.drops(among: reader.numbers) { try await link.send(drop) }
  }

  /// Returns the link's encoder. The first request for bytes creates it, and so decides whether it uses
  /// Zstandard.
  private func encoder(for request: ContentRequest) -> ChunkEncoder {
    let chosen: ChunkEncoder =
      encoder
      ?? ChunkEncoder(
        link.records, options: options, peerAcceptsZstd: request.acceptsZstd, savesMemory: link.isFurther)
    encoder = chosen
    return chosen
  }

  private func send(_ stream: StreamSource, through encoder: ChunkEncoder) async throws {
    try await stream.read { data in
      var rest: Data = data
      while !rest.isEmpty {
        try await transfer.waitWhilePaused()
        let part: Data = rest.prefix(encoder.chunkBytes)
        try await encoder.send(streamedBytes..<streamedBytes + Int64(part.count)) {
          _ = part.copyBytes(to: $0)
        }
        streamedBytes += Int64(part.count)
        transfer.carriers.note(part.count, carriedBy: link.carrier)
        rest = rest.dropFirst(part.count)
      }
      // The stream may yield nothing for a long time, so no chunk may stay behind in the encoder.
      try await encoder.flush()
    }
  }

  private func sendBytes(
    _ ranges: [Range<Int64>], from reader: inout ItemReader, through encoder: ChunkEncoder
  ) async throws {
    for var rest in ranges {
      while !rest.isEmpty {
        try await waitWhilePaused(at: rest.lowerBound)
        let chunk: Range<Int64> = rest.prefix(encoder.chunkBytes).clamped(to: 0..<link.requests.limit)
        guard !chunk.isEmpty else {
          try await encoder.flush()
          return
        }
        try await seat?.share?.spend(chunk.count)
        if try reader.isHole(chunk) {
          try await encoder.sendZeros(chunk)
        } else {
          try await encoder.send(chunk) { try reader.read(into: $0, at: chunk.lowerBound) }
        }
        transfer.carriers.note(chunk.count, carriedBy: link.carrier)
        rest = chunk.upperBound..<rest.upperBound
      }
    }
    try await encoder.flush()
  }

  /// Waits while the transfer is paused, unless the item at `offset` has failed. The receiver releases a
  /// failed item only after the zeros that replace its content, so a pause must not delay those zeros.
  private func waitWhilePaused(at offset: Int64) async throws {
    guard transfer.isPaused else {
      try Task.checkCancellation()
      return
    }
    try await race(transfer.waitWhilePaused) { [items] in try await items.waitUntilFailed(at: offset) }
  }

  /// Reads one byte of each file in `ranges`, which makes `reader` check that the file is unchanged.
  private func touchFiles(_ ranges: [Range<Int64>], from reader: inout ItemReader) throws {
    let scratch = Buffer(capacity: 1)
    for piece in ranges.lazy.flatMap({ [items] in items.manifest.pieces(in: $0) }) {
      try Task.checkCancellation()
      guard piece.offset < link.requests.limit else { return }
      try scratch.withStorage { try reader.read(into: $0, at: piece.offset) }
    }
  }

  private func sendDigests(_ ranges: [Range<Int64>], from reader: inout ItemReader) async throws {
    let block = Buffer(capacity: Int(ResourceLimits.blockBytes))
    var pieces: some IteratorProtocol<Manifest.Piece> = items.manifest.blocks(in: ranges).makeIterator()
    try await sendPages(ResourceMessage.digests) {
      guard let piece = pieces.next() else { return nil }
      return try block.withPrefix(piece.range.count) { bytes in
        try reader.read(into: bytes, at: piece.offset)
        return (contentDigest(.init(bytes)), bytes.count)
      }
    }
  }

  private func sendChunks(_ ranges: [Range<Int64>], bits: Int, from reader: inout ItemReader)
    async throws
  {
    var scanner = ChunkScanner(ranges, bits: bits)
    try await sendPages(ResourceMessage.chunks) {
      guard let (_, chunk) = try scanner.next(reading: { try reader.read(into: $0, at: $1) }) else {
        return nil
      }
      return (chunk, chunk.length)
    }
  }

  /// Sends the values that `next` yields, in messages that `message` builds. `covering` is the number of
  /// content bytes that a value describes.
  ///
  /// Each message covers a limited amount of content, so that the receiver can work in parallel and a
  /// cancellation takes effect promptly.
  private func sendPages<Item>(
    _ message: ([Item]) -> ResourceMessage, next: () throws -> (item: Item, covering: Int)?
  ) async throws {
    let largestEncodedItemBytes: Int = 20
    let coveredPerPage: Int = 16 << 20
    while link.requests.limit > 0 {
      try await transfer.waitWhilePaused()
      var page: [Item] = []
      var covered: Int = 0
      while page.count < ResourceLimits.pageBytes / largestEncodedItemBytes, covered < coveredPerPage,
        let found = try next()
      {
        page.append(found.item)
        covered += found.covering
      }
      guard !page.isEmpty else { return }
      try await link.send(message(page))
    }
  }
}

extension Manifest {
  /// Returns, in order, the blocks that the answer to a request for the digests of `ranges` describes.
  func blocks(in ranges: [Range<Int64>]) -> some Sequence<Piece> {
    ranges.lazy.flatMap { pieces(in: $0, step: ResourceLimits.blockBytes) }
  }
}
