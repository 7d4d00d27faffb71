/// A message of the transfer protocol, which takes one record on a resource channel.
/// docs/internals/transfer-protocol.md gives the layouts and the order.
///
/// Parsing checks only a message's own fields. The sender and the receiver check that it comes at a valid
/// time.
package enum ResourceMessage: Equatable, Sendable {
  case offer(OfferHeader)
  /// One page of the manifest's entries.
  case entries([UInt8])
  /// A chunk of content. The payload follows the header in the same record, and is never copied out of it.
  case data(DataHeader)
  case digests([UInt128])
  case chunks([ChunkDescription])
  /// The oldest request is answered in full, and every file read for it is still as offered.
  case done
  /// Either side ends the whole offer early.
  case abort(AbortCode, reason: String)
  case request(ContentRequest)
  /// The number of content bytes that the receiver holds. The first such message accepts the offer.
  case progress(Int64)
  case receipt(DeliveryReport)
  /// The identity of each top-level entry of a shared offer. It follows the manifest.
  case items([ItemIdentity])
  /// Either side ends one item of a shared offer early. The item's verdict still follows.
  case drop(item: Int, AbortCode, reason: String)
  case verdicts([ItemVerdict])
  case itemProgress(item: Int, Int64)
  /// The receiver needs nothing at or past this offset from its earlier requests on this channel.
  case trim(Int64)
  /// A message with its `MessageNumbering` number. It is sent on every link, so that it survives the loss of
  /// any one.
  case numbered(Int, [UInt8])
  case links(LinkDirections)
  /// The only kind of message on a steering channel. The first has no entries, and opens the channel.
  case steering([SteeringEntry])
  /// The receiver asks which of these entries the sender's rules exclude. It may ask only if the offer
  /// `hasRules`.
  case strays([Stray])
  /// The sender answers `strays`, with true for each stray that is excluded.
  case excluded([Bool])
  /// The reason that the sending side of this message keeps its peer waiting, or `running` when the wait is
  /// over.
  case hold(HoldReason)
  case relay(RelayMessage)
  /// An optional message of a later version, which is skipped.
  case ignored

  private enum Tag: UInt8 {
    case offer = 1
    case entries, data, digests, chunks, done, abort, request, progress, receipt
    case items, drop, verdicts, itemProgress
    case trim, numbered, links
    case steering
    case strays, excluded
    /// The lowest optional type. An unknown type from here up is ignored, and a lower one is an error.
    case firstOptional = 0x80
    case hold, relay
  }

  package var bytes: [UInt8] {
    var writer = ByteWriter()
    func begin(_ tag: Tag) { writer.byte(tag.rawValue) }
    switch self {
    case .offer(let header):
      begin(.offer)
      header.write(to: &writer)
    case .entries(let page):
      begin(.entries)
      writer.raw(page)
    case .data(let header):
      begin(.data)
      header.write(to: &writer)
    case .digests(let digests):
      begin(.digests)
      for digest in digests { writer.fixed(digest) }
    case .chunks(let chunks):
      begin(.chunks)
      for chunk in chunks {
        writer.number(chunk.length)
        writer.fixed(chunk.digest)
      }
    case .done:
      begin(.done)
    case .abort(let code, let reason):
      begin(.abort)
      writer.failure(code, reason: reason)
    case .request(let request):
      begin(.request)
      request.write(to: &writer)
    case .progress(let bytes):
      begin(.progress)
      writer.number(bytes)
    case .receipt(let report):
      begin(.receipt)
      report.write(to: &writer)
      report.writeDisplaced(to: &writer)
    case .items(let items):
      begin(.items)
      for item in items {
        writer.fixed(item.id)
        writer.fixed(item.fingerprint)
      }
    case .drop(let item, let code, let reason):
      begin(.drop)
      writer.number(item)
      writer.failure(code, reason: reason)
    case .verdicts(let verdicts):
      begin(.verdicts)
      for verdict in verdicts { verdict.write(to: &writer) }
    case .itemProgress(let item, let bytes):
      begin(.itemProgress)
      writer.number(item)
      writer.number(bytes)
    case .trim(let offset):
      begin(.trim)
      writer.number(offset)
    case .numbered(let number, let message):
      begin(.numbered)
      writer.number(number)
      writer.raw(message)
    case .links(let directions):
      begin(.links)
      directions.write(to: &writer)
    case .steering(let entries):
      begin(.steering)
      for entry in entries { entry.write(to: &writer) }
    case .strays(let strays):
      begin(.strays)
      for stray in strays { stray.write(to: &writer) }
    case .excluded(let answers):
      begin(.excluded)
      writer.raw(answers.map { $0 ? 1 : 0 })
    case .hold(let reason):
      begin(.hold)
      writer.byte(reason.rawValue)
    case .relay(let message):
      begin(.relay)
      message.write(to: &writer)
    case .ignored:
      begin(.firstOptional)
    }
    return writer.bytes
  }

  package init(_ record: UnsafeRawBufferPointer) throws(WireError) {
    var reader = ByteReader(record)
    let number: UInt8 = try reader.byte()
    switch Tag(rawValue: number) ?? Tag(rawValue: min(number, Tag.firstOptional.rawValue)) {
    case .offer: self = .offer(try OfferHeader(from: &reader))
    case .entries: self = .entries(try reader.raw(reader.remaining))
    case .data: self = .data(try DataHeader(from: &reader))
    case .digests:
      var digests: [UInt128] = []
      repeat { digests.append(try reader.fixed()) } while !reader.isAtEnd
      self = .digests(digests)
    case .chunks:
      var chunks: [ChunkDescription] = []
      repeat {
        chunks.append(ChunkDescription(length: try reader.number(), digest: try reader.fixed()))
      } while !reader.isAtEnd
      self = .chunks(chunks)
    case .done: self = .done
    case .abort: self = .abort(try reader.abortCode(), reason: try reader.reason())
    case .request: self = .request(try ContentRequest(from: &reader))
    case .progress: self = .progress(try reader.number())
    case .receipt:
      var report = try DeliveryReport(from: &reader)
      report.readDisplaced(from: &reader)
      self = .receipt(report)
    case .items:
      var items: [ItemIdentity] = []
      repeat {
        items.append(ItemIdentity(id: try reader.fixed(), fingerprint: try reader.fixed()))
      } while !reader.isAtEnd
      self = .items(items)
    case .drop:
      let item: Int = try reader.number(atMost: ResourceLimits.items - 1)
      self = .drop(item: item, try reader.abortCode(), reason: try reader.reason())
    case .verdicts:
      var verdicts: [ItemVerdict] = []
      repeat { verdicts.append(try ItemVerdict(from: &reader)) } while !reader.isAtEnd
      self = .verdicts(verdicts)
    case .itemProgress:
      self = .itemProgress(item: try reader.number(atMost: ResourceLimits.items - 1), try reader.number())
    case .trim: self = .trim(try reader.number())
    case .numbered: self = .numbered(try reader.number(), try reader.raw(reader.remaining))
    case .links: self = .links(try LinkDirections(from: &reader))
    case .steering:
      var entries: [SteeringEntry] = []
      while !reader.isAtEnd { entries.append(try SteeringEntry(from: &reader)) }
      self = .steering(entries)
    case .strays:
      guard reader.remaining <= 2 * ResourceLimits.pageBytes else {
        throw WireError("a question is too long")
      }
      var strays: [Stray] = []
      while !reader.isAtEnd { strays.append(try Stray(from: &reader)) }
      self = .strays(strays)
    case .excluded: self = .excluded(try reader.raw(reader.remaining).map { $0 != 0 })
    case .hold: self = .hold(HoldReason(rawValue: try reader.byte()) ?? .running)
    case .relay: self = try RelayMessage(from: &reader).map(Self.relay) ?? .ignored
    case .firstOptional: self = .ignored
    case nil: throw WireError("a record has the unknown type \(number)")
    }
  }

  /// Parses the message inside a `numbered` message. Throws for a request or an answer, since those belong to
  /// one link.
  package init(numbered bytes: UnsafeRawBufferPointer) throws(WireError) {
    try self.init(bytes)
    switch self {
    case .request, .trim, .data, .digests, .chunks, .done, .numbered:
      throw WireError("a message was numbered that belongs to one link")
    default: break
    }
  }
}

/// The reason that one side ends an offer or an item early. The raw values are sent on the wire.
package enum AbortCode: UInt8, CaseIterable, Sendable {
  case protocolViolation, declined, cancelled, interrupted, noSpace, storage, sourceChanged, sourceUnreadable
  case limitExceeded
}

/// The reason that one side of a transfer keeps the other waiting. It only informs the peer.
package enum HoldReason: UInt8, Sendable {
  case running, paused
  /// The receiver is asking its user about the offer.
  case asking
}

extension ByteWriter {
  mutating func failure(_ code: AbortCode, reason: String) {
    byte(code.rawValue)
    blob(reason.utf8.prefix(ResourceLimits.reasonBytes))
  }
}

extension ByteReader {
  mutating func abortCode() throws(WireError) -> AbortCode {
    AbortCode(rawValue: try byte()) ?? .protocolViolation
  }

  mutating func reason() throws(WireError) -> String {
    String(decoding: try blob(atMost: ResourceLimits.reasonBytes), as: UTF8.self)
  }
}

/// The length and digest of one content-defined chunk of the sender's file.
package struct ChunkDescription: Hashable, Sendable {
  package let length: Int
  package let digest: UInt128

  package init(length: Int, digest: UInt128) {
    self.length = length
    self.digest = digest
  }
}
