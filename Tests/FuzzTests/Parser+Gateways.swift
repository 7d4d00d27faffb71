import NearbyPlatform

@testable import FerryGateways

extension Parser {
  static let gateways: [Parser] = [localSendDevice, localSendOffer, browserOffer, range, timestamp]

  private static let device =
    #"{"alias":"Phone","version":"2.1","fingerprint":"A1","port":53317,"announce":true}"#

  private static let localSendDevice = Parser("localsend-device", samples: [bytes(device)]) { input in
    _ = try? UploadGrant(json: input)
    _ = try DeviceInfo(json: input).datagram(wantingReply: false)
  }

  private static let localSendOffer = Parser(
    "localsend-offer",
    samples: [
      #""fileName":"a/b.jpg","size":9,"fileType":"image/jpeg","metadata":{"modified":"2024-02-29T10:00:00Z"}"#,
      #""fileName":"m.txt","size":2,"fileType":"text/plain","preview":"hi""#,
      #""fileName":"c","size":0,"fileType":"other","sha256":"\#(String(repeating: "ab", count: 32))""#,
    ].map { bytes(#"{"info":\#(device),"files":{"1":{"id":"1",\#($0)}}}"#) }
  ) { input in
    guard case .files(let files) = try UploadRequest(json: input).content() else { return }
    try check(files.map(\.file))
  }

  private static let browserOffer = Parser(
    "browser-offer", samples: [bytes(#"{"files":[{"path":"a/b","size":3,"modified":1700000000123}]}"#)]
  ) { try check(try BrowserOffer(json: $0).files) }

  private static func check(_ files: [ExpectedFile]) throws {
    for file in files {
      try requireInside(file.path.bytes)
      try require("no size is negative", file.size >= 0)
    }
  }

  private static let range = Parser("http-range", texts: ["bytes=0-9", "bytes=-5", "bytes=500-"]) { text in
    for length: Int64 in [0, 1, 1000, .max] {
      guard case .part(let part) = ByteRange(header: text, length: length) else { continue }
      try require("a range lies in the file", part.lowerBound >= 0 && part.upperBound <= length)
    }
  }

  private static let timestamp = Parser(
    "timestamp", texts: ["2024-02-29T10:00:00.123456Z", "1999-12-31T23:59:59+05:30"]
  ) { _ = try accepted(FileTime(timestamp: $0)) }
}
