/// One record on a transfer's channel. docs/transfer-protocol.md gives the layouts and the order.
package enum ResourceMessage: Equatable, Sendable {
  case offer(OfferHeader)
  /// A page of the manifest.
  case entries([UInt8])
  /// The payload follows the header in the same record and is never copied out of it.
  case data(DataHeader)
  case digests([UInt128])
  case chunks([ChunkDescription])
  /// The request is answered in full, and every file read for it is still as offered.
  case done
  case abort(AbortCode, reason: String)
  case request(ContentRequest)
  case progress(Int64)
  case receipt(DeliveryReport)
  /// An optional message of a later version.
  case ignored

  private enum Tag: UInt8 {
    case offer = 1
    case entries, data, digests, chunks, done, abort, request, progress, receipt
    case firstOptional = 0x80
  }

  package var bytes: [UInt8] {
    var writer: ByteWriter = ByteWriter()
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
      writer.byte(code.rawValue)
      writer.blob(reason.utf8.prefix(ResourceLimits.reasonBytes))
    case .request(let request):
      begin(.request)
      request.write(to: &writer)
    case .progress(let bytes):
      begin(.progress)
      writer.number(bytes)
    case .receipt(let report):
      begin(.receipt)
      report.write(to: &writer)
    case .ignored:
      begin(.firstOptional)
    }
    return writer.bytes
  }

  package init(_ record: UnsafeRawBufferPointer) throws(WireError) {
    var reader: ByteReader = ByteReader(record)
    let number: UInt8 = try reader.byte()
    switch Tag(rawValue: min(number, Tag.firstOptional.rawValue)) {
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
    case .abort:
      let code: AbortCode = AbortCode(rawValue: try reader.byte()) ?? .protocolViolation
      let reason: [UInt8] = try reader.blob(atMost: ResourceLimits.reasonBytes)
      self = .abort(code, reason: String(decoding: reason, as: UTF8.self))
    case .request: self = .request(try ContentRequest(from: &reader))
    case .progress: self = .progress(try reader.number())
    case .receipt: self = .receipt(try DeliveryReport(from: &reader))
    case .firstOptional: self = .ignored
    case nil: throw WireError("a record has the unknown type \(number)")
    }
  }
}

/// Why one side ends a transfer early.
package enum AbortCode: UInt8, CaseIterable, Sendable {
  case protocolViolation, declined, cancelled, interrupted, noSpace, storage, sourceChanged, sourceUnreadable
  case limitExceeded
}

/// One content-defined chunk of the sender's file.
package struct ChunkDescription: Hashable, Sendable {
  package let length: Int
  package let digest: UInt128

  package init(length: Int, digest: UInt128) {
    self.length = length
    self.digest = digest
  }
}
