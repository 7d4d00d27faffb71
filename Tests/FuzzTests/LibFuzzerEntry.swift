import FoundationEssentials
import Glibc

// scripts/fuzz links these with libFuzzer, and names the parser and its corpus in the environment.

private let environment = ProcessInfo.processInfo.environment
private let chosen = Parser.all.first { $0.name == environment["FUZZ_PARSER"] }

/// Lists the parsers when none is chosen. Otherwise puts its samples in the corpus.
@_cdecl("LLVMFuzzerInitialize")
public func prepareFuzzing() -> Int32 {
  guard let chosen, let corpus = environment["FUZZ_CORPUS"] else {
    for parser in Parser.all { print(parser.name) }
    exit(0)
  }
  for (number, sample) in chosen.samples.enumerated() {
    _ = FileManager.default.createFile(atPath: "\(corpus)/sample-\(number)", contents: Data(sample))
  }
  return 0
}

@_cdecl("LLVMFuzzerTestOneInput")
public func fuzz(_ start: UnsafePointer<UInt8>?, _ count: Int) -> Int32 {
  guard let rule = chosen?.defect(on: Array(UnsafeBufferPointer(start: start, count: count))) else {
    return 0
  }
  print("broken rule: \(rule)")
  fflush(nil)
  abort()
}
